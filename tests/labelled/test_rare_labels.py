import pytest

from howsure.labelled.rare_labels import RareLabel, find_rare_labels

MANY_ROWS = list(range(10, 40))


@pytest.mark.parametrize(
    ("label", "like"), [("biling", "billing"), ("Billing.", "billing"), ("xyz", None)]
)
def test_a_label_with_too_few_rows_is_listed_with_them(label, like):
    row_numbers = {"billing": MANY_ROWS, "other": MANY_ROWS, label: [7, 3, 4, 5]}
    assert find_rare_labels(row_numbers) == [RareLabel(label, like, [3, 4, 5, 7])]


def test_a_label_with_five_rows_is_a_class_however_similar_to_another():
    assert find_rare_labels({"billing": MANY_ROWS, "biling": [1, 2, 3, 4, 5]}) == []
