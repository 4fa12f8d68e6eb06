"""Download a model, named by an `hf://` address or by its page on the hub, into the Hugging Face cache."""

import posixpath
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from onnx_explorer.errors import Error

_SCHEME = "hf://"
_SITE = r"(?i:https?://(?:www\.)?(?:huggingface|hf)\.co)/"
_KIND = r"(?:(?P<kind>model|dataset|space)s/)?+"
_REVISION = r"(?P<revision>refs/(?:pr|convert)/[^/]+|[^/]+)"
_ADDRESS = re.compile(rf"{_SCHEME}{_KIND}(?P<repository>[^/@]+/[^/@]+)(?:@{_REVISION})?/(?P<path>.+)")
# The oldest repositories have no owner, which only this form can tell from a folder.
_LINK = re.compile(
    rf"{_SITE}{_KIND}(?P<repository>[^/]+(?:/[^/]+)?)/(?:resolve|blob|raw)/{_REVISION}/(?P<path>[^?#]+)(?:[?#].*)?"
)


def is_address(source: str) -> bool:
    """Whether it points at the hub, well formed or not."""
    return bool(re.match(rf"\s*(?:{_SCHEME}|{_SITE})", source))


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str | None
    path: str
    kind: str  # of the repository: model, dataset or space

    @classmethod
    def parse(cls, address: str, revision: str | None) -> "HubFile":
        address = address.strip()
        match = _ADDRESS.fullmatch(address) or _LINK.fullmatch(address)
        if not match:
            raise Error(
                f"{address!r} does not name a file on the hub. Write hf://owner/repo/path/model.onnx or "
                "hf://owner/repo@revision/path/model.onnx, or paste the address of the file's own page."
            )
        named = unquote(match["revision"] or "")
        if named and revision and named != revision:
            raise Error(f"{address!r} names revision {named!r}, but revision={revision!r}. Give only one.")
        path = unquote(match["path"]) if match.re is _LINK else match["path"]
        return cls(match["repository"], named or revision, path, match["kind"] or "model")

    def download(self) -> Path:
        """The cached file. huggingface_hub shows the progress."""
        from huggingface_hub import errors, hf_hub_download

        repository = f"the Hugging Face {self.kind} repository {self.repository}"
        try:
            return Path(
                hf_hub_download(self.repository, self.path, repo_type=self.kind, revision=self.revision)
            )
        except errors.GatedRepoError as error:
            raise Error(
                f"Access to {repository} is gated. Accept its terms, then `hf auth login`."
            ) from error
        except errors.RepositoryNotFoundError as error:
            raise Error(f"Cannot find {repository}. Check its name; if private, `hf auth login`.") from error
        except errors.RevisionNotFoundError as error:
            raise Error(f"There is no revision {self.revision!r} in {repository}. Check its name.") from error
        except Exception as error:  # The HTTP client's errors share no base with the hub's.
            is_unreachable = isinstance(error, errors.LocalEntryNotFoundError)
            if isinstance(error, errors.EntryNotFoundError) and not is_unreachable:
                raise Error(f"There is no file {self.path} in {repository}. Check its Files tab.") from error
            # The hub's client reports a mirror's 404 as a lost connection.
            cause = error.__cause__ if isinstance(error.__cause__, errors.HfHubHTTPError) else error
            reason = (str(cause).strip() or type(cause).__name__).splitlines()[0].rstrip(".")
            raise Error(
                f"Cannot download {self.path} from {repository}: {reason}. "
                "Check the address and the connection, or download the file and load it by its path."
            ) from error

    def download_beside(self, model_path: Path, location: str) -> None:
        """Fetch a data file from the very commit that the model came from."""
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), location.replace("\\", "/")))
        if location and not path.startswith(("..", "/")):
            commit = model_path.parents[self.path.count("/")].name
            replace(self, revision=commit, path=path).download()
