INSERT INTO notes VALUES ('first');
