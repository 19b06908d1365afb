name: Directories that Kairos makes after agent.boot
stages:
  fs:
    - directories:
        - path: /usr/local/cloud-config
          permissions: 0700
