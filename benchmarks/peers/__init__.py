"""OpenVM's, SP1's and sppark's kernels over the 31-bit fields, on our device buffers.

``make peers`` builds their libraries. BOOJUM_PEERS may name another folder that has them.
"""
