"""Commands that serve a page, and what a browser finds on one."""

import re
import subprocess

from tests.processes import COMMAND, PATIENCE


class Serving(subprocess.Popen):
    """`watch` or `play` in the background, once it has printed its link. Use it in a `with`."""

    def __init__(self, *arguments, port=0):
        command = [*COMMAND, *map(str, arguments), "--port", str(port)]
        super().__init__(command, stdout=subprocess.PIPE, text=True)
        self.url = re.search(r"http://\S+", self.stdout.readline())[0]
        self.origin = self.url.rpartition("/")[0]

    def socket_url(self, path):
        return self.origin.replace("http", "ws") + path

    def stop(self):
        self.terminate()
        return self.wait(PATIENCE)

    def __exit__(self, *_):
        self.kill()
        self.wait()
        self.stdout.close()


def picture(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def moves(canvas):
    """Waits until the canvas has shown several different pictures."""
    canvas.scroll_into_view_if_needed()
    for _ in range(4):
        changed = "([canvas, before]) => canvas.toDataURL() !== before"
        arguments = [canvas.element_handle(), picture(canvas)]
        canvas.page.wait_for_function(changed, arg=arguments, polling=100)
