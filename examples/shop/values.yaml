# The built-in storage needs this image too, so every node has it.
image: docker.io/library/busybox:1.37.0
greeting: Welcome to the shop
