// store/backup/bolt_reader.h: reads the buckets of a bbolt database that may be damaged or hostile.
#pragma once
#include <absl/functional/function_ref.h>

#include <map>

#include "store/backup/bolt_format.h"
#include "store/files.h"

namespace keelson::bolt {

// The views last only for the call.
using RecordVisitor = absl::FunctionRef<Result<>(std::string_view key, std::string_view value)>;

// Holds one node of each level in memory. Whatever breaks the format is `corrupt`. Callable from
// any thread; the file must outlive it.
class Reader {
 public:
  // The database is the first `bytes` of `file`.
  [[nodiscard]] static Result<Reader> open(const FileReader& file, uint64_t bytes);

  [[nodiscard]] bool has_bucket(std::string_view name) const { return buckets_.contains(name); }
  // Visits the records in key order. A missing bucket has none.
  [[nodiscard]] Result<> scan(std::string_view bucket, RecordVisitor visit) const;

 private:
  Reader(const FileReader& file, const Meta& meta) : file_(&file), meta_(meta) {}

  const FileReader* file_;
  Meta meta_;
  std::map<std::string, std::string, std::less<>> buckets_;  // Each starts with a BucketHeader.
};

}  // namespace keelson::bolt
