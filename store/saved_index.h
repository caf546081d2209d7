// store/saved_index.h: the INDEX file, a copy of the index that spares a restart most of the log.
//
// It is only a shortcut: without it, the index is rebuilt from the records.
#pragma once
#include "store/files.h"
#include "store/index.h"

namespace keelson::store {

// Saves the versions up to `revision`, while writes go on. A key may be saved with the state of a
// later version, which replaying the log then overwrites; so `confirm` is called before the file
// takes effect, and must fail unless everything that the index held is durable.
[[nodiscard]] Result<> save_index(const Files& files, const Path& path, const Index& index,
                                  Revision revision, absl::FunctionRef<Result<>()> confirm);

// Fills an empty index, and returns the revision saved; zero if there is no file. After an error
// the index must be thrown away.
[[nodiscard]] Result<Revision> load_index(const Files& files, const Path& path, Index& index);

[[nodiscard]] Result<> discard_saved_index(const Files& files, const Path& path);

}  // namespace keelson::store
