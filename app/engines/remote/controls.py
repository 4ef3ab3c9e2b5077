"""Keeps users' text from being read as control tokens, which a server looks for in any message."""

import re

_OPENING = re.compile(
    r"""< (?= [|｜] | [^\s<>]{1,64}> )             # <|im_end|>, </s>, <start_of_turn>, <<SYS>>
      | \[ (?= /?[a-z]?[A-Z|][\w|]{0,64}\] )      # [INST], [gMASK], [|endofturn|]
      | ~ (?= !?b[][] | \[ )                      # ]~b], [e~[
      | ◁                                         # ◁think▷
    """,
    re.VERBOSE,
)


def disarmed(text: str) -> str:
    """With a space in whatever looks like one. A tokenizer might drop an invisible character."""
    return _OPENING.sub(lambda opening: opening[0] + " ", text)
