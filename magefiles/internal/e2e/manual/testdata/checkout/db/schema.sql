CREATE TABLE notes (title text);
