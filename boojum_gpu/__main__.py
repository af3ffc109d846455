import sys

from boojum_gpu.cli import main

sys.exit(main())
