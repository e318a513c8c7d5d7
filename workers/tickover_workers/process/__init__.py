"""One process for each run, forked from a warm server.

    worker ── guardian ── server ── run ── whatever the run starts
              (warm)      (plus the operator's modules)

Each of the lower three adopts the orphans beneath it, and each watches the one above through a socket.
So whichever process dies, another is left to kill the trees that depended on it.
"""
