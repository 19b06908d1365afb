apiVersion: v2
name: shop
description: A web server that counts its starts on a volume, behind a LoadBalancer address.
version: 1.2.0
