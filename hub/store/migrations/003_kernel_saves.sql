-- A stop saves a kernel's state to a file. Only a file that a row names is ever restored.
ALTER TABLE kernels ADD COLUMN save TEXT NOT NULL DEFAULT '';   -- its name in the tree's state directory, or empty
ALTER TABLE kernels ADD COLUMN count INTEGER NOT NULL DEFAULT 0; -- how many cells the kernel had run
ALTER TABLE kernels ADD COLUMN lost TEXT NOT NULL DEFAULT '[]'; -- JSON: the names that the save lacks
