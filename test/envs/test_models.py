"""Models from files and from a server on loopback."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from user_task import Reach, xml

from torchrl_modbot.envs import models

TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


class Patched(Reach):
    @classmethod
    def _patch_xml(cls, xml):
        return xml.replace('timestep="0.01"', 'timestep="0.02"')


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        pages = {"/arm.xml": xml(), "/parts.xml": '<mujoco><include file="arm.xml"/></mujoco>'}
        pause = {"/endless": 0, "/drip": 0.02, "/silent": 60, "/huge": 60}
        self.send_response(200 if self.path in pages | pause else 404)
        if self.path == "/huge":
            self.send_header("Content-Length", str(10**12))
        self.end_headers()
        self.wfile.write(pages.get(self.path, "").encode())
        with contextlib.suppress(ConnectionError):
            while self.path in pause and not self.server.stopping.wait(pause[self.path]):
                self.wfile.write(b" " * (1 if pause[self.path] else 1 << 16))

    def log_message(self, *args):
        pass


@pytest.fixture
def url(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.stopping = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.stopping.set()
        server.shutdown()


@pytest.mark.parametrize(("patch_xml", "timestep"), [(True, 0.02), (False, 0.01)])
def test_includes_and_meshes_resolve_from_the_files_folder(tmp_path, patch_xml, timestep):
    folder = tmp_path / "modèle"
    (folder / "meshes").mkdir(parents=True)
    (folder / "meshes/rock.obj").write_text(TETRAHEDRON)
    (folder / "rock.xml").write_text(
        '<mujoco><compiler meshdir="meshes"/><asset><mesh file="rock.obj"/></asset></mujoco>'
    )
    (folder / "arm.xml").write_text(xml().replace("<option", '<include file="rock.xml"/><option'))
    loaded = Patched(xml_path=folder / "arm.xml", patch_xml=patch_xml).mj_model
    assert (loaded.nmeshvert, loaded.opt.timestep) == (4, timestep)


def test_a_model_gets_no_floor_that_it_did_not_have(tmp_path):
    path = tmp_path / "arm.xml"
    path.write_text(xml().replace('<geom name="floor" type="plane" size="0 0 1"/>', ""))
    assert Reach(xml_path=str(path)).mj_model.ngeom == 1


def test_a_list_of_files_gives_one_model_per_env(tmp_path):
    paths = [tmp_path / "short.xml", tmp_path / "long.xml"]
    for path, length in zip(paths, (0.25, 0.5), strict=True):
        path.write_text(xml(length))
    env = Reach(xml_path=paths, num_envs=3)
    assert env.site_positions(["tip"])[:, 0, 0].tolist() == [0.25, 0.5, 0.25]


def test_bad_files_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "arm.xml"
    with pytest.raises(FileNotFoundError, match="no file at .*arm.xml"):
        Reach(xml_path=path)
    path.write_text(xml().replace("damping", "dampng"))
    with pytest.raises(ValueError, match="dampng"):
        Reach(xml_path=path)
    monkeypatch.setattr(models, "MAX_XML_BYTES", 100)
    with pytest.raises(ValueError, match="larger than the limit"):
        Reach(xml_path=path)


def test_a_url_loads(url):
    assert Patched(xml_path=f"{url}/arm.xml").mj_model.opt.timestep == 0.02


@pytest.mark.parametrize(
    ("page", "error", "message"),
    [
        ("missing", OSError, "could not download .*404"),
        ("parts.xml", ValueError, "self-contained"),
        ("huge", ValueError, "limit of 16 MiB"),
        ("endless", ValueError, "limit of 16 MiB"),
    ],
)
def test_bad_urls_are_refused(url, page, error, message):
    with pytest.raises(error, match=message):
        Reach(xml_path=f"{url}/{page}")


@pytest.mark.parametrize("page", ["silent", "drip"])
def test_a_slow_server_times_out(url, page, monkeypatch):
    monkeypatch.setattr(models, "URL_TIMEOUT", 0.2)
    with pytest.raises(OSError, match="timed out"):
        Reach(xml_path=f"{url}/{page}")
