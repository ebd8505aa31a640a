"""What is protected unless the settings say `defaults = false`.

The agents' own files are not here: the broker sends those.
"""

from hookgate_guards._base.credential_files import CREDENTIALS as CREDENTIALS
from hookgate_guards._base.credential_files import PUBLIC as PUBLIC

LOGINS = ("~/.ssh/authorized_keys*",)
