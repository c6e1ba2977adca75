"""The rules that hold with no config."""

import os
import re
from fnmatch import fnmatchcase
from functools import cache
from itertools import product

from harness.config.schema import Rule
from harness.effects import Decision

_SECRETS = """
    .env .env.* !.env.example !.env.sample !.env.template !.env.dist !.env.defaults !.env.schema
    !.env.*.example !.env.*.sample !.env.*.template !.env.*.dist
    *.pem *.key *.p12 *.pfx *.jks *.ppk id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk
    .netrc .git-credentials .pgpass .pypirc .ssh/ .gnupg/ **/.aws/credentials
    ~/.ssh/ ~/.gnupg/ ~/.aws/ ~/.azure/ ~/.kube/ ~/.docker/config.json ~/.config/gcloud/ ~/.config/gh/
    ~/.config/git/credentials ~/.netrc ~/.git-credentials ~/.npmrc ~/.pypirc ~/.cargo/credentials
    ~/.cargo/credentials.toml ~/.gem/credentials ~/.vault-token ~/.terraform.d/credentials.tfrc.json
    ~/.password-store/ ~/.local/share/keyrings/ ~/Library/Keychains/ ~/.claude/.credentials.json
    ~/.codex/auth.json ~/.cache/huggingface/token //etc/shadow //proc/*/environ
"""
# Other programs run what these say, outside any sandbox.
_RUN_LATER = """
    .envrc .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin
    config.fish .gitconfig .gitmodules .husky/ .githooks/ .pre-commit-config.yaml lefthook.yml .lefthook.yml
    .vscode/ .idea/ .zed/ .devcontainer/ .claude/ .mcp.json .codex/ .cursor/ .gemini/ .qwen/ .opencode/
    opencode.json opencode.jsonc .aider.conf.yml **/.cargo/config **/.cargo/config.toml .npmrc .yarnrc .yarnrc.yml
"""
# One command a line; a|b gives alternatives for a word.
_OUTWARD = """
    git push|send-email|send-pack|clean|filter-branch|filter-repo
    git reset --hard
    git commit|merge --no-verify
    git config core.hooks*|core.fsmonitor|core.ssh*|core.pager|core.editor|alias.*|filter.*|credential.*|include*
    git config set core.hooks*|core.fsmonitor|core.ssh*|core.pager|core.editor|alias.*|filter.*|credential.*|include*
    rm -rf
    sudo|doas|su|pkexec|mkfs*|mke2fs|wipefs|fdisk|parted|shutdown|reboot|poweroff
    dd of=/dev/[!nsf]*|of=/dev/nv*|of=/dev/sd*|of=/dev/nbd*
    npm|bun|cargo|uv|poetry|hatch|flit|pdm|deno|lerna|vsce|gradle|gradlew publish
    npm|pnpm|yarn|bun run deploy*|publish*|release|migrate*|db:migrate*
    pnpm|yarn|make|just|task deploy*|publish*|release|migrate*|db:migrate*
    rake|rails db:migrate*|db:rollback|db:drop|db:reset
    rake deploy*|release
    npm unpublish
    twine upload
    gem|docker|podman|helm push
    docker compose|image push
    mvn|mvnw|fly|flyctl|vercel|netlify|firebase|wrangler|serverless|sls|cdk|sam|cap|kamal deploy
    gcloud app|run|functions deploy
    vercel --prod
    deploy|deploy.*|publish.sh|release.sh|migrate|migrate.sh
    gh release create|upload|delete
    gh pr create|merge
    gh repo create|delete
    kubectl apply|create|delete|replace|patch|scale|drain
    helm install|upgrade|uninstall|rollback
    terraform|tofu apply|destroy
    pulumi up|destroy
    cdk destroy
    manage.py|django-admin|django migrate|flush
    artisan|knex migrate*
    flyway migrate|clean
    sequelize|sequelize-cli db:migrate*
    sqlx migrate run|revert
    alembic upgrade|downgrade
    flask db upgrade|downgrade
    prisma migrate dev|deploy|reset
    prisma db push
    diesel migration run|redo|revert
    mix ecto.migrate|hex.publish
"""
_LONGEST_CERTIFICATE = 2**20


@cache
def built_in_rules() -> tuple[Rule, ...]:
    def rule(decision: Decision, tool: str, pattern: str) -> Rule:
        return Rule(decision, tool, pattern.lstrip("!"), f"{tool}({pattern})", negated=pattern.startswith("!"))

    def prefix(words: tuple[str, ...]) -> str:
        return " ".join(words) + ("" if words[-1].endswith("*") else ":*")

    lines = [[word.split("|") for word in line.split()] for line in _OUTWARD.strip().splitlines()]
    return (
        *(rule(Decision.DENY, "Read", pattern) for pattern in _SECRETS.split()),
        *(rule(Decision.ASK, "Edit", pattern) for pattern in _RUN_LATER.split()),
        *(rule(Decision.ASK, "Bash", prefix(words)) for line in lines for words in product(*line)),
    )


def only_looks_secret(rule: Rule, path: str, is_dir: bool) -> bool:
    """Whether `path`, which the built-in `rule` matches, is a virtualenv or a public certificate."""
    if rule.pattern not in (".env", ".env.*", "*.pem", "*.key"):
        return False
    if not fnmatchcase(os.path.basename(path).lower(), rule.pattern):
        return True  # it matched a folder above, which is judged by itself
    if rule.pattern.startswith(".env"):
        return is_dir and not _is_plain_folder(path)
    if is_dir or not os.path.isfile(path):
        return is_dir
    try:
        with open(path, "rb") as file:
            content = file.read(_LONGEST_CERTIFICATE)
    except OSError:
        return False
    labels = set(re.findall(rb"-----BEGIN ([A-Z0-9 ]+)-----", content))
    return bool(labels) and labels <= {b"CERTIFICATE", b"PUBLIC KEY"} and len(content) < _LONGEST_CERTIFICATE


def _is_plain_folder(path: str) -> bool:
    return os.path.exists(path) and not any(os.path.exists(f"{path}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
