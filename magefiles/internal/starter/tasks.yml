version: '3'
