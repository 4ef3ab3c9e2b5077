import pytest
from playwright.sync_api import expect

ENGLISH_ROWS = "".join(f"{index},Order {index} score=1\n" for index in range(50))


@pytest.mark.parametrize(
    ("description", "encoding", "text"),
    [
        ("Cyrillic", "cp1251", "Верните деньги <b>за лампу</b>"),
        pytest.param("Japanese", "cp932", "返金をお願いします", marks=pytest.mark.firefox),
    ],
)
def test_one_click_reads_a_file_in_the_encoding_that_shows_its_line(
    replica, visit, description, encoding, text
):
    console = visit(replica, "#file?calibration=default")
    console.choose(f"Id,Body\n{ENGLISH_ROWS}50,{text} score=2\n".encode(encoding), "tickets.csv")
    expect(console[".column-picker:visible [role=alert]"]).to_contain_text("Line 52 is not valid")
    expect(console.field("Western", "button")).not_to_contain_text(text)
    expect(console.field(description, "button")).to_contain_text(f"50,{text}")
    console.field(description, "button").click()
    console.page.get_by_text(f"Read as {encoding}").click()
    expect(console[".encodings:visible [aria-pressed=true]"]).to_contain_text(text)
    console.button("Answer every row").click()
    _, content = console.download("Download with the answers")
    assert f"50,{text} score=2," in content.decode("utf-8-sig")


def test_a_file_of_mixed_encodings_shows_what_each_choice_would_garble(replica, visit):
    console = visit(replica, "#file")
    console.choose("Id,Body\n1,Café\n".encode() + b"2,Don\x92t\n", "tickets.csv")
    expect(console[".column-picker:visible [role=alert]"]).to_contain_text("retype line 3")
    expect(console.field("Western", "button").locator("bdi")).to_have_text(["2,Don’t", "1,CafÃ©"])
    console.choose("Id,Body\n1,Café\n2,Don’t\n".encode(), "tickets.csv")
    expect(console[".preview:visible"]).to_contain_text("Don’t")
    expect(console[".encodings"]).to_have_count(0)


def test_unicode_text_from_excel_is_read_after_a_wrong_choice(replica, visit):
    console = visit(replica, "#file")
    console.choose("Id\tBody\r\n1\tCafé\r\n".encode("utf-16"), "tickets.txt")
    console.field("Western", "button").click()
    expect(console[".column-picker:visible [role=alert]"]).to_contain_text("UTF-16")
    expect(console.field("Unicode Text", "button")).to_contain_text("Id Body")
    console.field("Unicode Text", "button").click()
    expect(console[".preview:visible"]).to_contain_text("Café")
