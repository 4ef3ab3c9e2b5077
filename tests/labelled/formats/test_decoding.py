import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from howsure.errors import InvalidRequest

RUSSIAN = "Курьер опоздал на два дня, и коробка была помята. Прошу вернуть деньги за доставку."
CODE_PAGES = [
    ("cp1251", RUSSIAN),
    ("koi8-u", RUSSIAN),
    ("cp1250", "Przesyłka dotarła późno, a pudełko było zgniecione. Proszę o zwrot pieniędzy."),
    ("cp1253", "Το δέμα έφτασε αργά και το κουτί ήταν σπασμένο. Θέλω τα χρήματά μου πίσω."),
    ("cp1254", "Kargo geç geldi ve kutu ezilmişti. Lütfen paramı geri ödeyin, çok üzgünüm."),
    ("cp1252", "Le colis est arrivé très tard, et la boîte était abîmée. Ça m’a déçu."),
    ("mac-roman", "Le colis est arrivé très tard, et la boîte était abîmée. Ça m’a déçu."),
    ("cp932", "荷物が二日遅れて届き、箱がつぶれていました。返金をお願いします。"),
    ("gb18030", "包裹晚到了两天，而且箱子已经被压坏了。请把运费退给我。"),
    ("cp949", "택배가 이틀 늦게 도착했고 상자가 찌그러져 있었습니다. 환불해 주세요."),
]


def encode_rows(files, contexts, encoding):
    rows = [["context", "question", "label"], *([context, "q", "y"] for context in contexts)]
    return files.delimited(rows).encode(encoding)


@pytest.mark.parametrize(("encoding", "text"), [*CODE_PAGES, ("utf-16", RUSSIAN)])
def test_another_encoding_is_rejected_until_it_is_named(files, encoding, text):
    contexts = [*(f"Order {index} is late" for index in range(900)), text]
    data = encode_rows(files, contexts, encoding)
    detail = files.refusal(data)
    assert detail.startswith(f"Line {1 if encoding == 'utf-16' else 902} is not valid utf-8.")
    assert "CSV UTF-8 or xlsx" in detail and "`encoding=cp1252`" in detail
    assert "mixes" not in detail
    batch = files.batch(data, encoding=encoding)
    assert ([row.question.context for row in batch.rows], batch.encoding) == (contexts, encoding)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(st.characters(codec="utf_8"), max_size=30), st.sampled_from(["utf_8", "utf_8_sig"]))
def test_any_utf_8_text_is_read_exactly(files, text, encoding):
    table = files.questions(encode_rows(files, [f"x{text}"], encoding))
    assert table.rows[0].cells[0] == f"x{text}"


@pytest.mark.parametrize("encoding", ["utf_16", "cp1252"])
def test_json_follows_the_same_rule(files, encoding):
    data = '{"text": "Café", "question": "q", "label": 1}'.encode(encoding)
    assert files.refusal(data).startswith("Line 1 is not valid utf-8.")
    assert files.read(data, encoding=encoding) == [("Café", "q?", 0)]


@pytest.mark.parametrize("encoding", ["klingon", "", "zlib", "rot13", "punycode", "a\x00"])
def test_an_encoding_that_no_file_has_is_refused(files, encoding):
    with pytest.raises(InvalidRequest, match="`encoding`"):
        files.batch("context,question,label\na,q,y\n", encoding=encoding)


def test_only_a_text_file_has_an_encoding(files, kind):
    batch = files.batch(files.make(kind, [["text", "question", "label"], ["a", "q", "y"]]))
    assert batch.encoding == (None if kind in ("xlsx", "parquet") else "utf-8")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("row_count", [0, 60_000])
def test_the_error_names_the_line_and_not_its_text(files, line_end, row_count):
    lines = [b"text,question,label", *[b"x" * 80 + b",q,y"] * row_count, b"Secret\x92s,q,y"]
    detail = files.refusal(line_end.join(lines))
    assert detail.startswith(f"Line {row_count + 2:,} is not valid utf-8.")
    assert "Secret" not in detail


@pytest.mark.parametrize(("invalid_line", "valid_line"), [(2, 3), (3, 2)])
def test_the_error_says_if_other_lines_are_utf_8(files, invalid_line, valid_line):
    lines = {1: b"text,label", invalid_line: b"Don\x92t,y", valid_line: "Café £5,n".encode()}
    detail = files.refusal(b"\n".join(lines[number] for number in sorted(lines)), question="q")
    assert f"Line {valid_line} has valid UTF-8" in detail
    assert f"retype line {invalid_line}" in detail


def test_a_byte_that_is_invalid_in_the_named_encoding_is_rejected(files):
    data = b"text,question,label\nCaf\xe9,q,y\n\x81,q,y\n"
    assert files.refusal(data, encoding="cp1252").startswith("Line 3 is not valid cp1252.")


def test_utf_16_that_is_named_but_has_no_byte_order_mark_is_refused(files):
    assert "not valid utf-16" in files.refusal(b"text,label\n", encoding="utf-16")
