"""Holds the Rust API, as `cargo doc` has just written it, to platform/contract/sdk.txt.

Each line is one promise. With DESKBELL_RECORD set it adds lines, and it never takes one away.
"""

import html
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
RECORD = ROOT / "platform/contract/sdk.txt"
DOCS = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "doc"
DECLARATION = re.compile(r'<pre class="rust item-decl">(.*?)</pre>|<h[34] class="code-header">(.*?)</h[34]>', re.DOTALL)
TRAIT_IMPL = re.compile(r"impl(?:<.*?>)? (!?\w+).* for ")
# Others come and go with the compiler, or with a private field.
UNPROMISED = {"Freeze", "RefUnwindSafe", "StructuralPartialEq", "UnsafeUnpin", "UnwindSafe"}


def plain(markup: str) -> str:
    markup = re.sub(r"<summary.*?</summary>|<a[^>]*tooltip.*?</a>", "", markup, flags=re.DOTALL)
    text = html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<div", " <div")))
    return " ".join(text.split()).replace("( ", "(").replace(", )", ")").rstrip(",")


def promises(page: Path) -> Iterator[str]:
    text, is_in_trait = page.read_text().split('id="blanket-implementations"')[0], False
    for item, member in DECLARATION.findall(text):
        line = plain(item or member)
        if item and "non_exhaustive" in line:
            # Each variant or field has a line of its own.
            line = line.split(" {")[0]
        if line.startswith("impl"):
            trait = TRAIT_IMPL.match(line)
            is_in_trait = trait is not None
            if trait is None or trait[1] in UNPROMISED or trait[1].startswith("!"):
                continue
        elif is_in_trait and not line.startswith("type "):
            continue
        yield line
    for field in re.findall(r'<span id="structfield\..*?<code>(.*?)</code>', text, re.DOTALL):
        yield plain(field)


def main() -> int:
    present = set()
    for crate in ["deskbell_sdk", "deskbell_platform"]:
        for link in re.findall(r'<li><a href="([^"#]+\.html)">', (DOCS / crate / "all.html").read_text()):
            name = "::".join([crate, *link.split("/")[:-1], link.split(".")[-2]])
            present |= {f"{name}: {line}" for line in promises(DOCS / crate / link)}
    recorded = set(RECORD.read_text().splitlines())
    if recorded - present:
        print("Programs may rely on these:", *sorted(recorded - present), sep="\n")
        return 1
    if "DESKBELL_RECORD" in os.environ:
        RECORD.write_text("".join(f"{line}\n" for line in sorted(present)))
    elif present - recorded:
        print("To promise these for good, run this with DESKBELL_RECORD=1:", *sorted(present - recorded), sep="\n")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
