"""Inverting shares and minimising the GMM objective, in compiled code."""
