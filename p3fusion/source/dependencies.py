"""The folders that tools fill: packages, environments and caches."""

from collections.abc import Set

# What is in these is somebody else's even when git tracks it.
_PACKAGES = frozenset({"node_modules", "bower_components", "site-packages", ".tox", ".nox"})
_CACHE_NAMES = """
    .terraform .terragrunt-cache .serverless .aws-sam cdk.out .vercel .wrangler .next .nuxt .output
    .svelte-kit .angular .astro .docusaurus .expo .parcel-cache .turbo .nx .pnpm-store jspm_packages
    elm-stuff .gradle .bloop .metals .dart_tool .pub-cache .stack-work dist-newstyle .zig-cache
    zig-cache .elixir_ls .build Pods DerivedData CMakeFiles .ccls-cache .cache .eggs __pypackages__
    .mypy_cache .pytest_cache .ruff_cache .hypothesis .direnv .pixi .vagrant
"""
_CACHES = frozenset(_CACHE_NAMES.split())
_ENVIRONMENT_PARTS = """
    /pyvenv.cfg /CACHEDIR.TAG /bin /Scripts /[Ll]ib /lib64 /[Ii]nclude /share /etc /man /conda-meta
    /condabin /libexec /sbin /ssl /Library /DLLs /pkgs /*-conda-*
"""


def is_package_folder(name: str) -> bool:
    return name in _PACKAGES


def installed_parts(name: str, entries: Set[str]) -> list[str]:
    """Patterns for what a tool has put in a folder, which may also hold source. Mostly none."""
    if "pyvenv.cfg" in entries or "conda-meta" in entries:
        return _ENVIRONMENT_PARTS.split()
    return ["*"] if name in _CACHES or "CACHEDIR.TAG" in entries else []
