"""Keeping a user's label as text in formats that give some characters a meaning."""

import re
import unicodedata

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma "
    "sigma tau upsilon varphi chi psi omega"
)
_CAPITALS = dict(
    zip("ΓΔΘΛΞΠΣΦΨΩ", ["Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"], strict=True)
)
_SYMBOLS = {"×": "times", "−": "mathord-", "†": "dagger", "≤": "leq", "≥": "geq", "∞": "infty"}
_MATH = {chr(ord("α") + index): name for index, name in enumerate(_GREEK.split()) if name != "-"}
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # Straight after a row's closing \\, a bare [ or * would be read as its argument.
        **{character: f"{{{character}}}" for character in "[]*"},
        **{symbol: f"$\\{name}$" for symbol, name in (_MATH | _CAPITALS | _SYMBOLS).items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "–": r"\textendash{}",
    }
)


def one_line(text: str) -> str:
    """``text`` with a space for each line break, terminal escape or other control character."""
    return "".join(" " if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in text)


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", one_line(text))


def escape_latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", one_line(text).translate(_LATEX))


def file_stem(text: str) -> str:
    """A short, portable part of a file name. Different texts may share one."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-")
