"""Inverting shares and minimising the GMM objective, in compiled code.

One damped Newton method inverts every model's shares. A cold start divides λ by three at a time,
and later evaluations start from the implicit-function prediction of δ. Levenberg-Marquardt with
analytic derivatives minimises the objective. Each market is solved alone, so the number of threads
changes no digit.

A spread whose best value is zero is returned as 0, with no error of its own. A search that stops
short has `converged` false and no standard errors.
"""
