// store/saved_index.h: the INDEX file, a copy of the index that spares a restart most of the log.
//
// It is only a shortcut: without it, the index is rebuilt from the records.
#pragma once
#include "store/files.h"
#include "store/reader.h"

namespace keelson::store {

// Saves the index as it was at the reader's head, while writes go on.
[[nodiscard]] Result<> save_index(const Files& files, const Path& path, const Reader& reader);

// Fills an empty index, and returns the revision saved; zero if there is no file. After an error
// the index must be thrown away.
[[nodiscard]] Result<Revision> load_index(const Files& files, const Path& path, Index& index);

[[nodiscard]] Result<> discard_saved_index(const Files& files, const Path& path);

}  // namespace keelson::store
