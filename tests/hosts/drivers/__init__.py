"""One driver per coding agent. base.py has their interface."""

from hosts.drivers.claude_code import ClaudeCode
from hosts.drivers.codex import Codex, CodexCodeMode
from hosts.drivers.copilot import Copilot
from hosts.drivers.gemini import Gemini
from hosts.drivers.opencode import OpenCode

DRIVERS = {
    driver.name: driver for driver in (ClaudeCode, Codex, CodexCodeMode, Gemini, Copilot, OpenCode)
}
