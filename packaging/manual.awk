# Turns pages of docs/ into one manual page, so that each fact is written once. It knows only the
# Markdown that they use. Takes the variables name, section, summary, synopsis and version.

function escape(text,    result, i, character) {
    result = ""
    for (i = 1; i <= length(text); i++) {
        character = substr(text, i, 1)
        if (character == "\\") character = "\\e"
        else if (character == "-") character = "\\-"
        else if (character == "'") character = "\\(aq"
        else if (character == "^") character = "\\(ha"
        result = result character
    }
    return "\\&" result
}

# Code and strong text become bold, and a link becomes its text.
function styled(text,    parts, count, i, result) {
    text = escape(text)
    while (match(text, /\[[^][]*\]\([^)]*\)/)) {
        text = substr(text, 1, RSTART - 1) substr(text, RSTART + 1)
        sub(/\]\([^)]*\)/, "", text)
    }
    count = split(text, parts, /`|\*\*/)
    result = ""
    for (i = 1; i <= count; i++) result = result (i % 2 ? parts[i] : "\\fB" parts[i] "\\fR")
    return result
}

function enter(kind) {
    if (block == kind) return
    if (block == "code") print ".EE\n.RE\n.nh"
    if (kind == "code") print ".PP\n.RS 4\n.EX"
    if (kind == "text") print ".PP"
    block = kind
}

function split_row(cells,    row, count, i) {
    row = $0
    gsub(/\\\|/, "\001", row)
    count = split(row, cells, / *\| */)
    for (i = 2; i < count; i++) gsub(/\001/, "|", cells[i])
    return count - 1
}

# A row is a tagged paragraph. Where there are more than two columns, each says its heading.
function print_row(    cells, last, i) {
    last = split_row(cells)
    print ".TP\n" styled(cells[2])
    for (i = 3; i <= last; i++) {
        if (cells[i] != "") print styled((last > 3 ? headings[i] ": " : "") cells[i]) "\n.br"
    }
}

BEGIN {
    block = ""
    fenced = 0
    print ".TH " toupper(name) " " section " \"\" \"heapprof " version "\"\n.nh\n.ad l"
    print ".SH NAME\n" name " \\- " summary "\n.SH SYNOPSIS\n" styled(synopsis)
}

/^```/ { fenced = !fenced; enter(fenced ? "code" : ""); next }
fenced { print escape($0); next }
/^$/ { enter(""); next }
/^# / { enter(""); print ".SH " styled(toupper(substr($0, 3))); next }
/^##+ / { sub(/^#+ /, ""); print ".SS " styled($0); next }
/^    / && block != "list" { enter("code"); print escape(substr($0, 5)); next }
/^\|---/ { next }
/^\|/ && block == "table" { print_row(); next }
/^\|/ { enter("table"); split_row(headings); next }
/^(-|[0-9]\.) / {
    enter("list")
    print ".IP " ($1 == "-" ? "\\(bu 2" : $1 " 3")
    sub(/^[^ ]+ /, "")
}
{
    if (block != "list") enter("text")
    sub(/^ +/, "")
    print styled($0)
}

END {
    enter("")
    print ".SH SEE ALSO\n" styled("`heapprof`(1), `heapprof`(3), `libheapprof`(7), and the other " \
                                  "pages in `share/doc/heapprof` under the same prefix.")
}
