apps:
  postgres:
    use: postgres
    database: notes
    username: app
    suite: sh suite.sh
