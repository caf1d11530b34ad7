"""The skills as prompts, for clients that have no skills."""

import mcp_types as types
from mcp.shared.exceptions import MCPError

from erstwhile.clients import guidance
from erstwhile.model.replies import headline

_TOPIC = types.PromptArgument(name="topic", description="What to apply it to", required=False)


def listed() -> types.ListPromptsResult:
    """Return a prompt for each skill."""
    return types.ListPromptsResult(
        prompts=[
            types.Prompt(name=name, description=guidance.described(text)[0], arguments=[_TOPIC])
            for name, text in guidance.skills().items()
        ]
    )


def get(name: str, arguments: dict[str, str]) -> types.GetPromptResult:
    """Return a skill's text as a message to the model, with the topic if one is given."""
    skills = guidance.skills()
    if name not in skills:
        message = f'There is no prompt "{headline(name)}". The prompts are {", ".join(skills)}.'
        raise MCPError(types.INVALID_PARAMS, message)
    unknown = sorted(arguments.keys() - {_TOPIC.name})
    if unknown:
        raise MCPError(types.INVALID_PARAMS, f"Unknown argument `{headline(unknown[0])}`. A prompt takes only `topic`.")
    description, text = guidance.described(skills[name])
    topic = arguments.get(_TOPIC.name, "").strip()
    if topic:
        text += f"\nApply this to: {topic}\n"
    message_to_model = types.PromptMessage(role="user", content=types.TextContent(type="text", text=text))
    return types.GetPromptResult(description=description, messages=[message_to_model])
