"""One short coding session as each client would record it: a test fails, a file is edited, and the test passes."""

import json
import re
import sqlite3
from contextlib import closing

from tests.fuzzing.samples import AT, lines

PROMPT = "Why does the tide test fail?"
ANSWER = "The table was in feet. It is in metres now."
ERROR = "AssertionError: wrong unit"
TEST = "pytest tests"
CONTENTS = "HEIGHTS = [1.5, 4.0]"  # of the edited file, which no step may hold
MEMORY = "<erstwhile-hook>\nThe harbour closes at six.\n</erstwhile-hook>"
MILLISECONDS = 1_740_823_200_000
GEMINI_HEADER = {"sessionId": "s1", "projectHash": "0", "startTime": AT}


def gemini_message(id, type, text, *calls):
    return {"id": id, "timestamp": AT, "type": type, "content": [{"text": text}], "toolCalls": calls}


def gemini_call(name, output, **arguments):
    result = [{"functionResponse": {"response": {"output": output}}}]
    return {"name": name, "args": arguments, "status": "success", "result": result}


def _gemini_calls(folder):
    return [
        gemini_call("run_shell_command", f"Output: {ERROR}\nExit Code: 1", command=TEST),
        gemini_call("replace", "Successfully modified", file_path=f"{folder}/tides.py", new_string=CONTENTS),
        gemini_call("run_shell_command", "Output: 1 passed", command=TEST),
    ]


def _gemini(folder):
    return [
        gemini_message("1", "user", f"<hook_context>{MEMORY.replace('<', '&lt;')}</hook_context>\n\n{PROMPT}"),
        gemini_message("2", "gemini", "Let me run it.", *_gemini_calls(folder)),
        gemini_message("3", "gemini", ANSWER),
    ]


def _qwen(folder):
    added = f"<qwen:user-prompt-submit-context>{MEMORY}</qwen:user-prompt-submit-context>"
    messages = [("user", [{"text": PROMPT}, {"text": added}])]
    for call in _gemini_calls(folder):
        messages.append(("assistant", [{"functionCall": {"name": call["name"], "args": call["args"]}}]))
        messages.append(("tool_result", call["result"]))
    messages.append(("assistant", [{"text": "Units, perhaps.", "thought": True}, {"text": ANSWER}]))
    shared = {"parentUuid": None, "sessionId": "s1", "timestamp": AT, "cwd": folder}
    return [
        shared | {"uuid": str(id), "type": type, "message": {"parts": parts}}
        for id, (type, parts) in enumerate(messages)
    ]


def opencode_message(id, role, *parts):
    info = {"id": id, "sessionID": "ses_1", "role": role, "time": {"created": MILLISECONDS, "completed": MILLISECONDS}}
    return {"info": info, "parts": [part | {"messageID": id} for part in parts]}


def opencode_export(folder):
    def tool(name, output, metadata, **arguments):
        state = {"status": "completed", "input": arguments, "output": output, "metadata": metadata}
        return {"type": "tool", "tool": name, "state": state}

    calls = [
        tool("bash", ERROR, {"exit": 1}, command=TEST),
        tool("edit", "", {}, filePath=f"{folder}/tides.py", newString=CONTENTS),
        tool("bash", "1 passed", {"exit": 0}, command=TEST),
    ]
    messages = [
        opencode_message("m1", "user", _text(f'"{PROMPT}"'), _text(CONTENTS) | {"synthetic": True}, _text(MEMORY)),
        opencode_message("m2", "assistant", *calls),
        opencode_message("m3", "assistant", _text(ANSWER)),
    ]
    return {"info": {"id": "ses_1", "projectID": "p", "directory": folder}, "messages": messages}


def fill_opencode(database, export):
    database.executescript(
        "CREATE TABLE session (id, parent_id, directory, time_created);"
        "CREATE TABLE message (id, session_id, time_created, time_updated, data);"
        "CREATE TABLE part (id INTEGER PRIMARY KEY, message_id, session_id, data);"
    )
    database.execute("INSERT INTO session VALUES ('ses_1', NULL, ?, 1)", [export["info"]["directory"]])
    for place, message in enumerate(export["messages"]):
        add_to_opencode(database, message, MILLISECONDS + place)


def add_to_opencode(database, message, at):
    id = message["info"]["id"]
    database.execute("INSERT INTO message VALUES (?, 'ses_1', ?, ?, ?)", [id, at, at, json.dumps(message["info"])])
    for part in message["parts"]:
        database.execute("INSERT INTO part VALUES (NULL, ?, 'ses_1', ?)", [id, json.dumps(part)])
    database.commit()


def _opencode_database(export):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("PRAGMA page_size = 512")
        fill_opencode(database, export)
        return database.serialize()


def _opencode_tree(export):
    files = {"storage/session/p/ses_1.json": json.dumps(export["info"])}
    for message in export["messages"]:
        id = message["info"]["id"]
        files[f"storage/message/ses_1/{id}.json"] = json.dumps(message["info"])
        files |= {f"storage/part/{id}/{place}.json": json.dumps(part) for place, part in enumerate(message["parts"])}
    return files


def _text(text):
    return {"type": "text", "text": text}


def cursor_prompt(text, before=""):
    return {"role": "user", "message": {"content": [_text(f"{before}<user_query>\n{text}\n</user_query>")]}}


def _cursor(folder):
    test = {"type": "tool_use", "name": "Shell", "input": {"command": TEST}}
    edit = {"type": "tool_use", "name": "StrReplace", "input": {"path": f"{folder}/tides.py", "new_string": CONTENTS}}
    replies = ({"role": "assistant", "message": {"content": [block]}} for block in (test, edit, test, _text(ANSWER)))
    before = f"<timestamp>Saturday, Mar 1, 2025, 3:30 PM (UTC+5:30)</timestamp>\n{MEMORY}\n"
    return lines(cursor_prompt(PROMPT, before), *replies, {"type": "turn_ended"})


def _cursor_text(folder):
    test = f"[Tool call] Shell\n  command: {TEST}\n\n[Tool result] Shell\n\n"
    edit = f"[Tool call] StrReplace\n  path: {folder}/tides.py\n  new_string: # metres\n{CONTENTS}\n\n"
    prompt = f"user:\n{MEMORY}\n<user_query>\n{PROMPT}\n</user_query>\n\n"
    return f"{prompt}assistant:\n[Thinking] Units.\n{test}{edit}{test}assistant:\n{ANSWER}\n"


def _events(start, calls):
    events = [("session.start", {"sessionId": "s1"} | start), ("user.message", {"content": f"{PROMPT}\n{MEMORY}"})]
    for name, arguments, output in calls:
        request = {"toolCallId": "c", "name": name, "arguments": json.dumps(arguments)}
        events.append(("assistant.message", {"content": "", "toolRequests": [request]}))
        events.append(("tool.execution_complete", {"toolCallId": "c", "success": True, "result": {"content": output}}))
    events.append(("assistant.message", {"content": ANSWER}))
    return lines(*({"type": type, "data": data, "timestamp": AT} for type, data in events))


def _copilot(folder):
    calls = [
        ("bash", {"command": TEST}, f"{ERROR}\n<exited with exit code 1>"),
        ("edit", {"path": f"{folder}/tides.py", "new_str": CONTENTS}, "Updated"),
        ("bash", {"command": TEST}, "1 passed\n<shellId: 0 completed with exit code 0>"),
    ]
    return _events({"context": {"cwd": folder}}, calls)


def _vscode_calls(folder):
    test = ("run_in_terminal", {"command": TEST}, "")
    return [test, ("replace_string_in_file", {"filePath": f"{folder}/tides.py", "newString": CONTENTS}, ""), test]


def _vscode_request(folder):
    def ran(code, output):
        data = {"kind": "terminal", "commandLine": {"original": TEST}, "terminalCommandOutput": {"text": output}}
        return {"kind": "toolInvocationSerialized", "toolSpecificData": data | {"terminalCommandState": code}}

    edit = {"kind": "textEditGroup", "uri": {"path": f"{folder}/tides.py"}, "edits": [[{"text": CONTENTS}]]}
    shown = [ran({"exitCode": 1}, ERROR), edit, ran({"exitCode": 0}, ""), {"value": ANSWER[:9]}, {"value": ANSWER[9:]}]
    return {"message": {"text": PROMPT}, "timestamp": MILLISECONDS, "response": shown, "result": {}}


def _vscode_log(folder):
    request = _vscode_request(folder)
    calls = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments, _ in _vscode_calls(folder)]
    result = {"metadata": {"toolCallRounds": [{"response": "", "toolCalls": calls}, {"response": ANSWER}]}}
    return lines(
        {"kind": 0, "v": {"creationDate": MILLISECONDS, "sessionId": "s1", "requests": [], "customTitle": "Draft"}},
        {"kind": 2, "k": ["requests"], "v": [{"message": {"text": "Taken back"}}]},
        {"kind": 2, "k": ["requests"], "i": 0, "v": [request | {"response": [], "modelState": {"value": 0}}]},
        {"kind": 2, "k": ["requests", 0, "response"], "v": request["response"]},
        {"kind": 3, "k": ["customTitle"]},
        {"kind": 1, "k": ["requests", 0, "result"], "v": result},
        {"kind": 1, "k": ["requests", 0, "modelState"], "v": {"value": 1}},
    )


def _cline_task(folder):
    details = _text(f"<environment_details>\n# Current Working Directory ({folder}) Files\n</environment_details>")
    test = f"<thinking>Units.</thinking>\n<execute_command>\n<command>{TEST}</command>\n</execute_command>"
    ran = f"[execute_command for '{TEST}'] Result:"
    contents = [
        [_text(f"<task>\n{PROMPT}\n</task>"), _text(MEMORY), details],
        test,
        [_text(ran), _text(f"Command failed with exit code 1.\nOutput:\n{ERROR}"), details],
        f"<replace_in_file>\n<path>tides.py</path>\n<diff>{CONTENTS}</diff>\n</replace_in_file>",
        [_text(f"[replace_in_file for 'tides.py'] Result:\n<task>{CONTENTS}</task>"), details],
        test,
        [_text(f"{ran}\nCommand executed successfully (exit code 0).\nOutput:\n1 passed"), details],
        f"<attempt_completion>\n<result>\n{ANSWER}\n</result>\n</attempt_completion>",
    ]
    return [{"role": "assistant" if place % 2 else "user", "content": item} for place, item in enumerate(contents)]


def _cline_session():
    test = {"name": "run_commands", "input": {"commands": [TEST]}}
    calls = [
        (test, [{"query": TEST, "error": ERROR, "success": False}]),
        ({"name": "editor", "input": {"path": "tides.py", "new_text": CONTENTS}}, "Edited"),
        (test, [{"query": TEST, "result": "1 passed", "success": True}]),
    ]
    messages = [{"role": "user", "content": f'<user_input mode="act">{PROMPT}</user_input>', "ts": MILLISECONDS}]
    for call, result in calls:
        messages.append({"role": "assistant", "content": [call | {"type": "tool_use", "id": "c"}]})
        messages.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": result}]})
    return {"sessionId": "s1", "agent": "lead", "messages": [*messages, {"role": "assistant", "content": ANSWER}]}


def every_format(folder):
    """Return the files of each format, by their paths in their client's folder. The transcript is the first."""
    root = {"p/.project_root": folder}
    workspace = {"w/workspace.json": json.dumps({"folder": f"file://{folder.replace(' ', '%20')}"})}
    cursor = f"{re.sub('[^A-Za-z0-9]', '-', folder).strip('-')}/agent-transcripts"
    export = opencode_export(folder)
    snapshot = {"initialLocation": "panel", "requests": [_vscode_request(folder)], "sessionId": "s1"}
    gemini = json.dumps(GEMINI_HEADER | {"messages": _gemini(folder)}, indent=2)
    manifest = json.dumps({"session_id": "s1", "cwd": folder, "messages_path": ""})
    return {
        "gemini-cli": {"p/chats/session-1.jsonl": lines(GEMINI_HEADER, *_gemini(folder))} | root,
        "gemini-cli json": {"p/chats/session-1.json": gemini} | root,
        "opencode": {"opencode.db": _opencode_database(export)},
        "opencode export": {"export.json": json.dumps(export)},
        "opencode tree": _opencode_tree(export),
        "cursor": {f"{cursor}/s1/s1.jsonl": _cursor(folder)},
        "cursor text": {f"{cursor}/s1.txt": _cursor_text(folder)},
        "vscode": {"w/chatSessions/s1.jsonl": _vscode_log(folder)} | workspace,
        "vscode json": {"w/chatSessions/s1.json": json.dumps(snapshot)} | workspace,
        "vscode hooks": {"w/chat/transcripts/s1.jsonl": _events({}, _vscode_calls(folder))} | workspace,
        "copilot": {"s1/events.jsonl": _copilot(folder)},
        "qwen": {"p/chats/s1.jsonl": lines(*_qwen(folder))},
        "cline": {"s1/s1.messages.json": json.dumps(_cline_session()), "s1/s1.json": manifest},
        "cline task": {f"{MILLISECONDS}/api_conversation_history.json": json.dumps(_cline_task(folder))},
    }
