"""Repositories and revisions, from the addresses that build files use."""

import re

_LONGEST = 500
_REVISION = re.compile(r"[A-Za-z0-9][A-Za-z0-9._/+-]{0,99}")
_HASH = re.compile(r"[0-9a-fA-F]{7,40}")
_FULL_HASH = re.compile(r"(?<![0-9a-zA-Z])[0-9a-fA-F]{40}(?![0-9a-zA-Z])")
_BRANCHES = ("main", "master", "HEAD")
_REMOTE = re.compile(r"(?:(?:https?|ssh|git)://(?:[^/]*@)?(?P<host>[\w.:-]+)/|[\w.-]+@(?P<ssh>[\w.-]+):/?)(?P<path>.+)")
_GITHUB = re.compile(r"https://(?:.*/)?(?:www\.|api\.|codeload\.)?github\.com/(?:repos/)?", re.IGNORECASE)
_ARCHIVES = (
    re.compile(r"(.+?)/-/archive/([^/]+)/[^/]+"),
    re.compile(r"(.+?)/releases/download/([^/]+)/[^/]+"),
    re.compile(r"(.+?)/archive/(?:refs/tags/)?(.+)\.(?:tar\.gz|tgz|zip)"),
    re.compile(r"(.+?)/(?:tarball|zipball|tar\.gz|zip)/(?:refs/tags/)?(.+)"),
)
_XLA = ("/openxla/xla", "/rocm/xla")
_NAMESAKES = ("/pytorch/xla", "/elixir-nx/xla", "/pytorch-xla")


def repository_url(address: str) -> str | None:
    """One spelling for a repository, without credentials or a mirror's prefix. An absolute path stays as it is."""
    if len(address) > _LONGEST or not address.isprintable():
        return None
    if address.startswith(("/", "file:///")):
        return address.removeprefix("file://")
    if not (match := _REMOTE.fullmatch(address)):
        return None
    path = match["path"].partition("?")[0].rstrip("/").removesuffix(".git")
    url = f"https://{(match['host'] or match['ssh']).lower()}/{path}"
    return "https://github.com/" + url[prefix.end() :] if (prefix := _GITHUB.match(url)) else url


def split_archive(address: str) -> tuple[str | None, str] | None:
    """The repository and the revision of a forge's source archive."""
    if len(address) > _LONGEST:
        return None
    matches = (pattern.fullmatch(address.partition("?")[0]) for pattern in _ARCHIVES)
    match = next(filter(None, matches), None)
    return (repository_url(match[1]), match[2]) if match else None


def as_revision(text: str) -> str | None:
    """`text` if it can name one fixed commit. Nothing that git would take for an option or an expression passes."""
    if not _REVISION.fullmatch(text) or ".." in text or text in _BRANCHES or text.startswith("refs/heads/"):
        return None
    return text.lower() if is_hash(text) else text


def is_hash(text: str) -> bool:
    """Whether it is a commit hash, full or short."""
    return _HASH.fullmatch(text) is not None


def full_hash_in(text: str) -> str | None:
    """The first full commit hash in a text."""
    match = _FULL_HASH.search(text)
    return match[0].lower() if match else None


def is_xla(name: str, url: str | None) -> bool:
    """Whether something of this name, fetched from there, is XLA and not a project that shares its name."""
    url = (url or "").lower()
    return url.endswith(_XLA) or (name.lower() in ("xla", "local_xla", "openxla") and not url.endswith(_NAMESAKES))
