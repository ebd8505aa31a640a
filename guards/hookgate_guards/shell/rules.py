"""The shell guard's rules. patterns.py explains how `commands` are matched.

A rule with no commands is raised by the code that knows its subject: places.py for files, git.py,
arguments.py, or the reading of the command itself.
"""

from typing import Literal, NamedTuple


class Rule(NamedTuple):
    """One kind of danger, with its default verdict and the commands that always pose it."""

    verdict: Literal["block", "ask", "off"]
    says: str  # Follows the offending part, and tells an agent what to do instead.
    commands: tuple[str, ...] = ()


_DATABASE_RESETS = (
    # The databases' own tools, and hosted databases.
    "dropdb|pg_dropcluster",
    "mysqladmin|mariadb-admin drop",
    "pg_restore -c|--clean -d|--dbname",
    "mongorestore|mongoimport --drop !--dryRun",
    "supabase db reset",
    "supabase projects|branches delete",
    "supabase stop --no-backup",
    "firebase|firebase-tools firestore:delete|database:remove|firestore:databases:delete",
    "wrangler d1 delete",
    "turso db destroy",
    "pscale database|branch delete",
    "neon|neonctl projects|branches|databases delete|reset",
    "bq rm",
    # JavaScript.
    "prisma migrate reset",
    "prisma db push --force-reset|--accept-data-loss",
    "drizzle-kit push* --force",
    "sequelize|sequelize-cli db:drop|db:migrate:undo:all|db:seed:undo:all",
    "typeorm* schema:drop",
    "knex migrate:rollback --all",
    "mikro-orm* schema:drop|schema:fresh -r|--run",
    "mikro-orm* migration:fresh",
    "ace migration:fresh|migration:refresh|migration:reset|db:wipe|db:truncate !--dry-run",
    "npm run|run-script db:reset|db:drop|db:wipe",
    "pnpm|yarn|bun run db:reset|db:drop|db:wipe",
    "pnpm|yarn|bun db:reset|db:drop|db:wipe",
    # Python.
    "manage.py|django-admin|django flush|reset_db|reset_schema",
    "manage.py|django-admin|django migrate * zero !--plan|--fake",
    "alembic downgrade base !--sql",
    "flask db downgrade base !--sql",
    # Ruby and Elixir.
    "rails|rake ... db:drop*|db:reset*|db:purge*|db:migrate:reset|db:truncate_all|db:seed:replant",
    "rails|rake ... db:schema:load*|db:structure:load",
    "mix ... ecto.reset*|ecto.drop*|ash.reset*",
    "mix ecto.rollback --all",
    # PHP.
    "artisan migrate:fresh|migrate:refresh|migrate:reset|db:wipe !--pretend",
    "console doctrine:database:drop|doctrine:schema:drop|d:d:d|d:s:d -f|--force",
    "console doctrine:fixtures:load|d:f:l !--append",
    "yii|spark migrate/fresh|migrate:refresh",
    "wp db reset|drop|clean",
    "wp site empty",
    "drush sql:drop|sql-drop|site:install|site-install|si",
    # Java, .NET, Go and Rust.
    "flyway ... clean",
    "liquibase ... drop-all|dropall",
    "mvn|mvnw|gradle|gradlew ... flyway:clean|*flywayclean|liquibase:dropall|dropall",
    "dotnet ef database drop !--dry-run",
    "dotnet ef database update 0",
    "dotnet-ef database drop !--dry-run",
    "diesel|sqlx database|db reset|drop",
    "cargo sqlx database|db reset|drop",
    "sea-orm-cli migrate fresh|refresh|reset",
    "migrate|dbmate drop",
    "migrate down -all",
    "goose ... reset",
    "atlas schema clean !--dry-run",
)

RULES = {
    "wipe": Rule(
        "block",
        "would wipe the root, a home, a system, a protected or the working directory. Name the "
        "files or the subdirectory that you mean.",
        ("rm --no-preserve-root",),
    ),
    "disk": Rule(
        "block",
        "would overwrite or format a disk. Work on an image file, or leave this to the user.",
        (
            "format ... [a-z]:|[a-z]:[/\\]|/[a-z]:*",
            "format.com|diskpart|format-volume|clear-disk|initialize-disk|remove-partition",
            "cipher /w*",
            "vssadmin|wbadmin delete",
            "wmic shadowcopy delete",
            "bcdedit /delete*|/set",
            "diskutil erase*|zerodisk|randomdisk|secureerase|reformat|partitiondisk",
            "diskutil apfs delete*|erase*",
            "asr restore --erase",
            "cryptsetup luksformat|erase|lukserase|lukskillslot|luksremovekey",
            "lvremove|vgremove|pvremove|lvreduce|pvcreate",
            "lvm lvremove|vgremove|pvremove",
            "zpool destroy|labelclear|create",
            "zfs destroy !-n",
            "nvme format|sanitize|delete-ns|write-zeroes",
            "mdadm --zero-superblock|--create",
            "hdparm --security-erase|--security-erase-enhanced|--trim-sector-ranges|--write-sector",
        ),
    ),
    "system-file": Rule(
        "block", "would destroy something that the system needs. Leave this to the user."
    ),
    "permissions": Rule(
        "block",
        "would change the owner or mode of a whole system or home directory. Name the files that "
        "need it.",
    ),
    "run-download": Rule(
        "block",
        "would be run unseen, straight from the network. Save it, read it, and then run it in a "
        "separate call.",
        ("mshta|regsvr32|msiexec ... *http*://*", "certutil -urlcache"),
    ),
    "fork-bomb": Rule("block", "would start processes without end. Give it a bound."),
    "remote-shell": Rule(
        "block",
        "would hand a shell to another machine. Run the commands that you need directly.",
        ("nc|ncat|netcat -e|--exec|--sh-exec",),
    ),
    "self-approval": Rule(
        "block",
        "would answer an approval, or change who may. That is for a person, on their own "
        "terminal or in the console. Tell the user what is waiting.",
        (
            "hookgate|hookgate_broker approve|deny",
            "hookgate|hookgate_broker approver add|remove",
            "hookgate|hookgate_broker grants revoke",
            "expect ... *hookgate?approve*|*hookgate?deny*",
            "grpcurl|grpc_cli|evans|buf|curl ... *hookgate.v1.approv*",
        ),
    ),
    "switch-off": Rule(
        "block",
        "would switch off or replace hookgate, which guards this agent. Leave this to the user.",
        (
            "hookgate|hookgate_broker stop|setup",
            "hookgate|hookgate_broker install|uninstall !--dry-run",
            "hookgate|hookgate_broker plugin disable|remove",
            "pip|pip3|pip3.*|pipx uninstall ... hookgate",
            "pipx runpip|inject|uninject hookgate",
            "pipx uninstall-all",
            "uv tool|pip uninstall ... hookgate",
            "uv tool uninstall --all",
            "pkill|killall ... *hookgate*",
        ),
    ),
    "sudo": Rule(
        "ask",
        "runs with another user's rights. Do without it if you can.",
        ("sudo|sudoedit|doas|su|pkexec|run0|runas|runuser|gsudo",),
    ),
    "force-push": Rule("ask", "overwrites or deletes history on the remote. Push new commits."),
    "force-push-protected": Rule(
        "ask", "overwrites or deletes a protected branch. Push to a branch of your own."
    ),
    "discard-work": Rule(
        "ask",
        "discards work that may be saved nowhere else. Commit or stash it first.",
        (
            "git reset --hard|--merge",
            "git checkout|switch -f|--force|--discard-changes",
            "git checkout-index -f|--force",
            "git read-tree --reset -u",
            "git stash drop|clear",
            "git branch -D|-f|--force",
            "git worktree remove -f|--force",
            "git submodule deinit -f|--force",
            "git reflog expire|delete",
            "git prune !-n|--dry-run",
            "git filter-branch|filter-repo !--analyze",
            "git-filter-repo !--analyze",
            "hg purge|strip|revert",
            "hg update|up -C|--clean",
            "svn revert",
        ),
    ),
    "delete-outside": Rule(
        "ask", "removes files outside the working directory. Keep to the project, or to /tmp."
    ),
    "change-system": Rule(
        "ask",
        "changes the machine or the user's account, beyond this project. Leave this to the user.",
        (
            "shutdown|reboot|halt|poweroff|telinit|kexec|stop-computer|restart-computer",
            "init 0|1|6",
            "systemctl poweroff|reboot|halt|kexec|suspend|hibernate|rescue|emergency|isolate",
            "systemctl stop|disable|mask|kill !--user",
            "service * stop",
            "launchctl reboot|bootout",
            "killall5|userdel|deluser|groupdel|usermod|passwd|chpasswd|visudo|swapoff|rmmod",
            "crontab -r",
            "iptables-restore|ip6tables-restore !-n|--noflush|-t|--test",
            "nft|pfctl -f !-c|--check|-n",
            "gpasswd -M|--members",
            "dpkg --clear-selections",
            "brew bundle cleanup -f|--force",
            "iptables|ip6tables -F|--flush|-P|--policy",
            "nft flush",
            "ufw disable|reset",
            "pfctl -d",
            "setenforce 0|permissive",
            "csrutil disable",
            "spctl --master-disable",
            "tmutil delete*",
            "ip link|l set ... down",
            "ifconfig * down",
            "umount -a",
            "mount ... /|/etc|/usr|/bin|/boot",
            "sysctl -w",
            "docker|podman run --privileged",
            "btrfs sub* del*",
            "reg delete",
            "net user|localgroup ... /delete|/add",
            "set-mppreference|remove-localuser",
            "netsh advfirewall set ... off",
            "wsl --unregister",
            "apt|apt-get|yum|dnf remove|purge ... libc6|glibc|coreutils|systemd|bash|linux-*|[*]",
        ),
    ),
    "destroy-data": Rule(
        "ask",
        "destroys data or infrastructure that may have no copy. Show the user what would go.",
        (
            "terraform|tofu|terragrunt|pulumi|cdk|vagrant destroy",
            "terraform|tofu apply -destroy",
            "kubectl|oc delete ns|namespace*|pv|pvc|persistentvolume*|node*|crd*|all",
            "kubectl|oc delete --all|-A|--all-namespaces",
            "helm uninstall|delete !--dry-run",
            "docker|podman volume rm|remove|prune",
            "docker|podman system prune -a|--all|--volumes",
            "podman system reset",
            "docker|podman compose down -v|--volumes",
            "docker-compose down -v|--volumes",
            "aws s3 rb",
            "aws s3 rm --recursive !--dryrun",
            "aws s3 sync --delete !--dryrun",
            "aws ... delete-*|terminate-* !--dry-run",
            "gcloud|az|doctl|eksctl ... delete|delete-batch",
            "gcloud storage rm -r|--recursive",
            "gsutil rm -r|-R",
            "gsutil rb",
            "rclone purge|delete !--dry-run",
            "gh repo delete",
            "heroku apps:destroy|pg:reset",
            "fly|flyctl apps|volumes destroy",
            "npm unpublish",
            # Each of these replaces a whole list with the entries that it is given.
            "gcloud ... set-iam-policy",
            "gcloud run services update --set-env-vars|--clear-env-vars|--set-secrets",
            "aws lambda update-function-configuration --environment",
            "aws s3api put-bucket-policy|put-bucket-lifecycle*",
            "kubectl|oc replace --force !--dry-run",
            *_DATABASE_RESETS,
        ),
    ),
    "unresolved": Rule(
        "ask", "depends on a value that cannot be known in advance. Write the value out."
    ),
    "unreadable": Rule("ask", "Correct it, or split it into simpler commands."),
}
