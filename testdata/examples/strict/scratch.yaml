# scratch test                        passes
# scratch test -- -tags nearmiss      shows what each rule refuses, and exits 3
# scratch test -- -tags integration   exits 3: selecting a test grants nothing
test:
  lease: ["./desk::TestApproveFlow"]
  programs:
    checker:
      run: scripts/check-metadata.sh --out <fixture>
      sha256: "011b1ba57938d35c0bfd474d2c2bac7c129b845f86543550dc42b0b4b0e0d449"
    changes:
      run: git --git-dir=.git status --porcelain -- <source>
      from: [checker]
    validator:
      run: /usr/bin/python3 -BEs tools/validate.py <source>
      sha256:
        tools/validate.py: "f3ef30d95194586126dbfb0625dea5982b86883b08c75e1bf81013e465f57792"
        tools/rules.py: "0f41d5d1216014a6f512655c360707c6f4d032433134393c4ef79d85b457e91e"
    # A script that a test writes, started by itself or through bash.
    double:
      run: <fixture> --dry-run <any>
      sha256: "9a0c1d2e4a934aef1240da2ef562b54766d4bcb91016b83b93f445142c3aa0f2"
    double-under-bash:
      run: bash <fixture> --dry-run <any>
      sha256:
        <fixture>: "9a0c1d2e4a934aef1240da2ef562b54766d4bcb91016b83b93f445142c3aa0f2"
    environment:
      run: bash -c 'export -p'
      pass: [REGION]
