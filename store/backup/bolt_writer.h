// store/backup/bolt_writer.h: writes a bbolt database from front to back.
#pragma once
#include <functional>

#include "store/backup/bolt_reader.h"

namespace keelson::bolt {

// Gives a bucket's records, in key order. It is called twice, and must give the same both times.
using RecordSource = std::function<Result<>(RecordVisitor)>;
using Buckets = std::map<std::string, RecordSource>;

using PageSink = absl::FunctionRef<Result<>(std::string_view pages, uint64_t total_bytes)>;

// The file's first pages say where its last ones are. So that it can still be streamed, it is laid
// out once without output, and then again for `sink`.
[[nodiscard]] Result<> write(const Buckets& buckets, PageSink sink);

}  // namespace keelson::bolt
