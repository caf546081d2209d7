#include "store/recover.h"

#include <spdlog/spdlog.h>

#include "store/encoding.h"
#include "store/identity.h"
#include "store/saved_index.h"

namespace keelson::store {
namespace {

// Follows the log, in which every revision from the floor on is whole and none is missing.
class Continuity {
 public:
  Continuity(const Timeline& timeline, Revision from, std::vector<Loss>& losses)
      : timeline_(timeline),
        from_(from),
        expected_{timeline.next_with_events(from)},
        losses_(losses) {}

  void see(const Record& record) {
    const auto [revision, sub] = record.position;
    const Revision before = sub == 0 ? revision.previous() : revision;
    if (revision >= from_ && record.position != expected_) {
      lose(damage_ ? std::min(after_last_, expected_.revision) : expected_.revision, before);
    } else if (damage_ && after_last_ < from_) {
      lose(after_last_, before);  // Below the floor, where only unreadable bytes reveal a loss.
    }
    damage_.reset();
    after_last_ = record.ends_revision ? revision.next() : revision;
    if (revision < from_) return;
    expected_ = record.ends_revision ? Position{timeline_.next_with_events(revision.next())}
                                     : Position{revision, sub + 1};
  }

  void see_damage(const Error& error) { damage_ = error.message; }

  // `head` is the highest revision known to have been committed.
  void finish(Revision head) {
    if (damage_ && after_last_ < from_) {
      lose(after_last_, head);
    } else if (expected_.revision <= head) {
      lose(expected_.revision, head);
    }
  }

 private:
  void lose(Revision first, Revision last) {
    losses_.push_back({first, last, damage_.value_or("the records are missing from the log")});
  }

  const Timeline& timeline_;
  Revision from_;
  Position expected_;
  Revision after_last_{1};
  std::optional<std::string> damage_;
  std::vector<Loss>& losses_;
};

class Recovery {
 public:
  explicit Recovery(const RecoverOptions& options)
      : options_(options), files_(options.database.files) {}

  Result<Recovered> run() {
    KEELSON_LET(store_id, tolerate(read_identity(files_, options_.path)));
    KEELSON_LET(mark, tolerate(read_head_mark(files_, options_.path)));
    KEELSON_LET(database, Database::open(options_.database));
    epoch_.database = std::move(database);
    if (!salvaging()) KEELSON_TRY(check_reaches(*epoch_.database, mark));

    start_from_saved_index();
    state().store_id = store_id;
    state().clock = options_.clock;
    KEELSON_TRY(load_timeline());
    KEELSON_TRY(replay(mark));
    KEELSON_TRY(load_leases());
    KEELSON_TRY(each_in(Table::settings, "settings, such as users and roles,",
                        [&](std::string_view name, std::string_view value) {
                          state().settings.emplace(name, value);
                        }));
    if (result_.losses.empty() && !check_reaches(*epoch_.database, mark)) {
      result_.losses.push_back({.cause = "the last changes to leases or settings are missing"});
    }
    state().begin_epoch(std::move(epoch_));
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool salvaging() const {
    return options_.database.mode == DatabaseOptions::Mode::salvage;
  }
  [[nodiscard]] State& state() const { return *result_.state; }

  template <typename T>
  Result<T> tolerate(Result<T> result) {
    if (result || !salvaging() || result.error().code != Code::corrupt) return result;
    result_.losses.push_back({.cause = result.error().message});
    return T{};
  }

  void start_from_saved_index() {
    result_.state = std::make_unique<State>();
    if (salvaging() || !options_.use_saved_index) return;
    const auto saved = load_index(files_, options_.path, state().index);
    result_.saved_index = saved.value_or(Revision{});
    if (saved) {
      result_.saved_changes = state().index.totals().changes;
      return;
    }
    spdlog::warn("rebuilding the index of {}: {}", options_.path.string(), saved.error().message);
    result_.state = std::make_unique<State>();
  }

  Result<> each_in(Table table, std::string_view what,
                   absl::FunctionRef<void(std::string_view, std::string_view)> visit) {
    return epoch_.database->scan_table(table, visit, [&](const Error& error) {
      result_.losses.push_back(
          {.cause = fmt::format("{} cannot be read: {}", what, error.message)});
    });
  }

  Result<> load_timeline() {
    KEELSON_TRY(each_in(Table::runs, "the list of runs", [&](auto name, auto value) {
      epoch_.timeline.add(decode_run(name, value));
    }));
    return each_in(Table::floor, "the floor", [&](auto /*name*/, std::string_view value) {
      epoch_.timeline.raise_floor({Decoder(value).varint()});
    });
  }

  Result<> replay(Mark mark) {
    const Timeline& timeline = epoch_.timeline;
    const Revision saved = result_.saved_index;
    Revision head = timeline.term();
    Continuity log(timeline, std::max({saved, timeline.floor(), Revision{1}}), result_.losses);
    KEELSON_TRY(epoch_.database->scan_events(
        saved,
        [&](const Record& record) {
          log.see(record);
          head = std::max(head, record.position.revision);
          if (record.position.revision > saved) state().index.add(record);
          return true;
        },
        [&](const Error& error) { log.see_damage(error); }));
    log.finish(std::max({head, saved, timeline.floor(), mark.head}));
    state().head = std::max(head, timeline.floor());
    if (salvaging() || result_.losses.empty()) return {};
    return fail(Code::corrupt, "revisions {} to {} are missing from its log",
                result_.losses.front().first, result_.losses.front().last);
  }

  Result<> load_leases() {
    LeaseTime now{};
    KEELSON_TRY(each_in(
        Table::lease_clock, "the lease clock",
        [&](auto /*name*/, std::string_view value) { now = LeaseTime(Decoder(value).varint()); }));
    state().lease_clock_offset = now - options_.clock->elapsed();
    KEELSON_TRY(
        each_in(Table::leases, "leases", [&](std::string_view name, std::string_view value) {
          LeaseTerms terms = LeaseTerms::decode(value);
          if (!terms.deadline_is_saved()) terms.deadline = now + terms.ttl;
          state().leases.add({static_cast<int64_t>(Decoder(name).fixed<uint64_t>())}, terms);
        }));
    if (state().leases.size() == 0) return {};
    for (Index::Resume from = ""; from;) {
      from = state().index.visit_all(*from, [&](std::string_view key, const KeyHistory& history) {
        state().leases.move_key(key, {}, history.state().lease);
        return true;
      });
    }
    return {};
  }

  const RecoverOptions& options_;
  const Files& files_;
  Epoch epoch_;
  Recovered result_;
};

}  // namespace

Result<Recovered> recover(const RecoverOptions& options) { return Recovery(options).run(); }

Result<> check_reaches(const Database& database, Mark mark) {
  if (database.sequence() >= mark.sequence) return {};
  return fail(Code::corrupt,
              "its log is damaged or missing: it ends {} records short of the last acknowledged "
              "write, at revision {}",
              mark.sequence - database.sequence(), mark.head);
}

Path database_path(const Path& path) { return path / "db"; }

Path reserve_path(const Path& path) { return path / "RESERVE"; }

Error explain_damage(Error error, const Path& path) {
  if (error.code != Code::corrupt) return error;
  error.message = fmt::format(
      "the store in {} is damaged: {}. Nothing has been changed. Restore a backup, or keep what is "
      "readable with `keelson restore --salvage`",
      path.string(), error.message);
  return error;
}

}  // namespace keelson::store
