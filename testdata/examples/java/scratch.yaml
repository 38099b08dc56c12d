apps:
  java:
    run: java Server.java
    toolchains: [java] # the JVM ignores HOME
    ready: {http: /healthz}
    suite: sh suite.sh
