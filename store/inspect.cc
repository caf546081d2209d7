#include "store/inspect.h"

#include <rocksdb/db.h>

#include "store/identity.h"
#include "store/recover.h"
#include "store/rocks_options.h"
#include "store/saved_index.h"

namespace keelson {
namespace store {
namespace {

// A database whose manifest is lost, rebuilt by RocksDB in a temporary directory of links to the
// real files. A repair only moves and adds names there.
class RepairedCopy {
 public:
  RepairedCopy() = default;
  RepairedCopy(const RepairedCopy&) = delete;
  RepairedCopy& operator=(const RepairedCopy&) = delete;
  ~RepairedCopy() { std::ignore = Files().remove_all(path_); }

  [[nodiscard]] const Path& path() const { return path_; }

  Result<> build(const DatabaseOptions& damaged) const {
    KEELSON_TRY(Files().make_directories(path_));
    KEELSON_LET(names, damaged.files.list(damaged.path));
    for (const std::string& name : names) {
      if (!name.ends_with(".sst") && !name.ends_with(".log")) continue;
      std::error_code error;
      std::filesystem::create_symlink(absolute(damaged.path / name), path_ / name, error);
      if (error) return fail(Code::io, "cannot link into {}: {}", path_.string(), error.message());
    }
    return from_status(rocksdb::RepairDB(path_, rocks_options(damaged)));
  }

 private:
  Path path_ = std::filesystem::temp_directory_path() / fmt::format("keelson-{:x}", draw_id());
};

// Whether every key that is live in `one` is the same in `other`.
bool is_within(const Index& one, const Index& other, Revision head) {
  bool same = true;
  const KeyRange all = KeyRange::all();
  for (Index::Resume from = all.key; from && same;) {
    from = one.visit_live(*from, all, head, [&](std::string_view key, const Found& found) {
      const auto twin = other.find(key, head);
      return same = twin && twin->version == found.version && twin->state == found.state;
    });
  }
  return same;
}

class InspectedStore final : public StoppedStore {
 public:
  Result<> open(const InspectOptions& options) {
    using Mode = DatabaseOptions::Mode;
    options_ = {
        options.path,
        {options.files, database_path(options.path), options.salvage ? Mode::salvage : Mode::read}};
    auto recovered = recover(options_);
    if (!recovered && options.salvage && recovered.error().code == Code::corrupt) {
      KEELSON_TRY(repaired_.emplace().build(options_.database));
      options_.database.path = repaired_->path();
      recovered = recover(options_);
    }
    KEELSON_TRY(recovered);
    recovered_ = std::move(*recovered);
    KEELSON_LET(view, state().view({}));
    view_ = std::move(view);
    return {};
  }

  [[nodiscard]] uint64_t store_id() const override { return state().store_id; }
  [[nodiscard]] Revision floor() const override { return state().floor; }
  [[nodiscard]] const View& view() const override { return *view_; }
  [[nodiscard]] const std::vector<Loss>& losses() const override { return recovered_.losses; }

  [[nodiscard]] Revision acknowledged() const override {
    Revision highest = state().head;
    for (const Loss& loss : losses()) highest = std::max(highest, loss.last);
    return highest;
  }

  [[nodiscard]] Result<Changes> changes(Revision from, const KeyRange& keys,
                                        size_t max_bytes) const override {
    return state().reader().changes(from, keys, max_bytes, {});
  }

  [[nodiscard]] std::vector<Run> runs() const override {
    return state().reader().epoch->timeline.runs(state().head);
  }

  [[nodiscard]] Result<> verify() const override {
    return explain_damage(verify_files(), options_.path);
  }

 private:
  [[nodiscard]] const State& state() const { return *recovered_.state; }

  [[nodiscard]] Result<> verify_files() const {
    const Files& files = options_.database.files;
    KEELSON_TRY(read_head_mark(files, options_.path, /*strict=*/true));
    KEELSON_TRY(state().reader().epoch->database->verify());
    if (!recovered_.saved_index) {
      Index unused;
      KEELSON_TRY(load_index(files, options_.path, unused));
      return {};
    }
    RecoverOptions from_records = options_;
    from_records.use_saved_index = false;
    KEELSON_LET(rebuilt, recover(from_records));
    const Index& index = rebuilt.state->index;
    if (index.totals().keys != state().index.totals().keys ||
        !is_within(index, state().index, state().head)) {
      return fail(Code::corrupt, "its INDEX file does not match its records");
    }
    return {};
  }

  RecoverOptions options_;
  std::optional<RepairedCopy> repaired_;
  Recovered recovered_;
  std::unique_ptr<View> view_;
};

}  // namespace
}  // namespace store

Result<std::unique_ptr<StoppedStore>> inspect_store(const InspectOptions& options) {
  if (!options.files.exists(options.path / "FORMAT") &&
      !options.files.exists(store::database_path(options.path))) {
    return fail(Code::not_found, "there is no store in {}", options.path.string());
  }
  auto stopped = std::make_unique<store::InspectedStore>();
  KEELSON_TRY(store::explain_damage(stopped->open(options), options.path));
  return stopped;
}

}  // namespace keelson
