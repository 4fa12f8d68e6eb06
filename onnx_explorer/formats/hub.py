"""Download a model named `hf://owner/repo[@revision]/path.onnx` into the Hugging Face cache."""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from onnx_explorer.errors import Error

SCHEME = "hf://"
_ADDRESS = re.compile(r"hf://([^/@]+/[^/@]+)(?:@(refs/(?:pr|convert)/[^/]+|[^/]+))?/(.+)")


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str | None
    path: str

    @classmethod
    def parse(cls, address: str, revision: str | None) -> "HubFile":
        match = _ADDRESS.fullmatch(address.strip())
        if not match:
            raise Error(
                f"{address!r} does not name a file on the hub. Write hf://owner/repo/path/model.onnx, "
                "or hf://owner/repo@revision/path/model.onnx."
            )
        repository, named, path = match.groups(default="")
        named = unquote(named)
        if named and revision and named != revision:
            raise Error(f"{address!r} names revision {named!r}, but revision={revision!r}. Give only one.")
        return cls(repository, named or revision, path)

    def download(self) -> Path:
        """The cached file. huggingface_hub shows the progress."""
        from huggingface_hub import errors, hf_hub_download

        repository = f"the Hugging Face repository {self.repository}"
        try:
            return Path(hf_hub_download(self.repository, self.path, revision=self.revision))
        except errors.GatedRepoError as error:
            raise Error(
                f"Access to {repository} is gated. Accept its terms, then `hf auth login`."
            ) from error
        except errors.RepositoryNotFoundError as error:
            raise Error(f"Cannot find {repository}. Check its name; if private, `hf auth login`.") from error
        except errors.RevisionNotFoundError as error:
            raise Error(f"There is no revision {self.revision!r} in {repository}. Check its name.") from error
        except errors.RemoteEntryNotFoundError as error:
            raise Error(f"There is no file {self.path} in {repository}. Check its Files tab.") from error
        except Exception as error:  # The HTTP client's errors share no base with the hub's.
            # The hub's client reports a mirror's 404 as a lost connection.
            cause = error.__cause__ if isinstance(error.__cause__, errors.HfHubHTTPError) else error
            reason = str(cause).strip().splitlines()[0].rstrip(".")
            raise Error(
                f"Cannot download {self.path} from {repository}: {reason}. "
                "Check the address and the connection, or download the file and load it by its path."
            ) from error

    def download_beside(self, model_path: Path, location: str) -> None:
        """Fetch a data file from the very commit that the model came from."""
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), location.replace("\\", "/")))
        if location and not path.startswith(("..", "/")):
            commit = model_path.parents[self.path.count("/")].name
            HubFile(self.repository, commit, path).download()
