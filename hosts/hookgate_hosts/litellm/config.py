"""The part of LiteLLM's config that sends its traffic to the broker."""

import json
from importlib import resources

from hookgate_hosts.litellm.guardrail import SESSION_HEADERS

TOKEN_VARIABLE = "HOOKGATE_TOKEN"
# LiteLLM does not say whether a response is streamed. So a second entry takes those that are not,
# and marks them with this header.
WHOLE_HEADER = "Hookgate-Whole-Response"

_TEMPLATE = """\
guardrails:
  # Keep this first. Beside this file, run: hookgate litellm --screen > hookgate_screen.py
  - guardrail_name: hookgate-screen
    litellm_params:
      guardrail: hookgate_screen.Screen
      default_on: true
      mode: [pre_call, post_call]
  - guardrail_name: hookgate
    litellm_params: &hookgate
      guardrail: generic_guardrail_api
      api_base: {url}
      api_key: os.environ/{variable}
      timeout: {timeout}
      default_on: true
      # Add no other mode. With one that it cannot take, LiteLLM starts without the guardrail.
      mode: [pre_call, post_call]
      stream_scope: {{pre_call: both, post_call: streaming}}
      # Without this, a blocked tool call reaches a streaming client whole.
      streaming_buffer_until_moderated: true
      unreachable_fallback: fail_closed
      fail_on_error: true
      forward_messages_as_sent: true
      skip_system_message_in_guardrail: false
      skip_tool_message_in_guardrail: false
      extra_headers: [{sessions}]
  # LiteLLM can change the text of a response only if it is not streamed.
  - guardrail_name: hookgate-whole-responses
    litellm_params:
      <<: *hookgate
      mode: post_call
      stream_scope: non_streaming
      headers: {{{whole}: "true"}}
"""


def text(url: str, timeout: float) -> str:
    return _TEMPLATE.format(
        url=json.dumps(url),
        variable=TOKEN_VARIABLE,
        timeout=round(timeout),
        sessions=", ".join(SESSION_HEADERS),
        whole=WHOLE_HEADER,
    )


def screen() -> str:
    """The source of screen.py, which only LiteLLM can import."""
    return (resources.files("hookgate_hosts.litellm") / "screen.py").read_text(encoding="utf-8")
