ports: {docs: 15020}
