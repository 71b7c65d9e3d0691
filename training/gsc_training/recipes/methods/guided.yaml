# The paper's proposed student: cloned, then guided under IID noise.
extends: paper
