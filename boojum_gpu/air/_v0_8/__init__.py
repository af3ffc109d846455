"""All that belongs to version 0.8.0 of Plonky3, whose every minor release has changed the proof.

``statement`` has the sizes of a proof, ``logup`` the lookups' constraints, and ``seeds`` what the
transcript starts with. ``layout`` tells where each message lies in a proof, ``schemas`` gives the
types of its file, and ``air_file`` is the file of an AIR.
"""

VERSION = "0.8.0"
NAME = f"Plonky3 {VERSION}"
