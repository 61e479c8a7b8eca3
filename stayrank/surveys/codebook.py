"""The questionnaire of the twice-learning paper (its Table 2), as a codebook."""

from stayrank.config.surveys import CodebookEntry

IMPORTANCE = ["Very unimportant", "Unimportant", "Average", "Important", "Very important"]
VALUES = (
    "Being well-respected",
    "Fun and enjoyment in life",
    "Security",
    "A sense of belonging",
    "Excitement",
    "Self-fulfilment",
    "Self-determination",
    "Convenience",
)
_POINTS = {str(point): word for point, word in enumerate(IMPORTANCE, start=1)}
_POINTS["Not important at all"] = IMPORTANCE[0]

PAPER = {
    "Gender": CodebookEntry(kind="nominal", answers=["Male", "Female"]),
    "Age": CodebookEntry(answers=["18–24", "25–34", "35–44", "45–54", "55–65"]),
    "Education": CodebookEntry(
        answers=["High school or below", "Junior college", "University", "Postgraduate"]
    ),
    "Occupation": CodebookEntry(
        kind="nominal",
        answers=[
            "Student",
            "Teacher",
            "White-collar worker",
            "Blue-collar worker",
            "Manager or executive",
            "Retiree",
            "Other",
        ],
        codes={
            "Students": "Student",
            "Teachers": "Teacher",
            "White-collar workers": "White-collar worker",
            "Blue-collar workers": "Blue-collar worker",
            "Managers or executives": "Manager or executive",
            "Retirees": "Retiree",
            "Others": "Other",
        },
    ),
    "Income": CodebookEntry(answers=["3000 or below", "3001–5000", "5001–10000", "10001 or above"]),
    "Life-cycle stage": CodebookEntry(
        kind="nominal",
        answers=["Single", "Married, with no children", "Married, with children", "Other"],
        codes={"Others": "Other"},
    ),
} | {value: CodebookEntry(answers=IMPORTANCE, codes=_POINTS) for value in VALUES}

OTHER_HEADERS = {
    "Self-fulfillment": "Self-fulfilment",
    "Personal monthly income": "Income",
    "Personal monthly income (RMB)": "Income",
}
