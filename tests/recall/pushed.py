"""What a session in a project is given, by each way of pushing."""

import json
from contextlib import closing

from erstwhile import Memory
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.hooks.prompt import reminder
from erstwhile.clients.hooks.session_start import briefing
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.settings import load_settings
from erstwhile.writing.spaces import open_space


def say(project, text, **more):
    """An agent that works in a project remembers one thing."""
    with Memory(actor="claude", project=project) as memory:
        reply = memory.remember([{"text": text, **more}])
    return reply | reply["memories"][0]


def pushed(project, prompt, enclosing=()):
    settings = load_settings()
    space = open_space(settings, "default")
    with closing(space.database), Memory(actor="claude", project=project) as memory:
        event = Event("new", prompt=prompt, project=project)
        return {
            "start": briefing(space, project, "", lambda: True, enclosing)[0],
            "prompt": reminder(space, EmbedderLoader(settings), event, set(), enclosing)[0],
            "brief": json.dumps(memory.brief()),
            "topic": json.dumps(memory.brief(prompt)),
        }


def having(word, given):
    return {way for way, text in given.items() if word in text}


EVERY_WAY = {"start", "prompt", "brief", "topic"}
