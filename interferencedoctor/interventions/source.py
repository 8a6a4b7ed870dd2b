"""Edits Python source without moving any line. Each function raises ValueError if it cannot."""

import ast


def statement_at(source: str, line: int) -> ast.stmt:
    """Return the outermost statement that starts on a line."""
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:
        raise ValueError("the doctor's Python cannot parse its file") from None
    for node in nodes:
        if isinstance(node, ast.stmt) and node.lineno == line:
            return node
    raise ValueError(f"no statement starts on line {line}")


def _inserted(source: str, line: int, offset: int, text: str) -> str:
    lines = source.split("\n")
    encoded = lines[line - 1].encode()  # the parser counts in bytes
    lines[line - 1] = encoded[:offset].decode() + text + encoded[offset:].decode()
    return "\n".join(lines)


def with_call_before(source: str, line: int, call: str) -> str:
    """Put a call before a simple statement, or at the start of the block that a line opens."""
    statement = statement_at(source, line)
    while isinstance(statement, (ast.For, ast.AsyncFor, ast.While, ast.With, ast.Try)):
        statement = statement.body[0]
    if hasattr(statement, "body") or hasattr(statement, "cases"):
        raise ValueError(f"line {line} does not lead to a simple statement")
    return _inserted(source, statement.lineno, statement.col_offset, f"{call}; ")


def with_call_after(source: str, statement: ast.stmt, call: str) -> str:
    assert statement.end_lineno and statement.end_col_offset
    return _inserted(source, statement.end_lineno, statement.end_col_offset, f"; {call}")


def calls_of(statement: ast.stmt, function: str) -> list[ast.Call]:
    calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
    return [call for call in calls if ast.unparse(call.func).rpartition(".")[2] == function]


def with_argument(source: str, line: int, function: str, argument: str) -> str:
    """Add a keyword argument to each call of a function in one statement."""
    calls = calls_of(statement_at(source, line), function)
    ends = []
    for call in calls:
        given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        ends += [(last.end_lineno or 0, last.end_col_offset or 0) for last in given[-1:]]
    if not ends:
        raise ValueError(f"line {line} no longer calls {function}")
    for end in sorted(ends, reverse=True):
        source = _inserted(source, *end, f", {argument}")
    return source
