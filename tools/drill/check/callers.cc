#include "tools/drill/check/callers.h"

#include "store/checksum.h"
#include "tools/drill/report/text.h"

namespace keelson::drill {
namespace {

std::string data_key(int number) { return fmt::format("k{}", number); }

template <typename T>
Result<const T*> op_of(const Outcome& outcome, size_t index) {
  const T* op = index < outcome.ops.size() ? std::get_if<T>(&outcome.ops[index]) : nullptr;
  if (op == nullptr) return fail(Code::internal, "a transaction's answer has the wrong shape");
  return op;
}

}  // namespace

Dice::Dice(uint64_t seed, const std::string& client) : engine_(seed ^ checksum(client)) {}

LoadWriter::LoadWriter(LoadStage& stage, int number)
    : stage_(stage), receipt_(receipt_key(number)), dice_(stage.options.seed, receipt_) {}

Result<> LoadWriter::step() {
  if (!open_) {
    open_ = draw();
    stage_.ledger.begin(*open_);
  }
  Result<> settled = stage_.kv.commit(txn_of(*open_)).and_then([this](const Outcome& outcome) {
    return settle(outcome);
  });
  if (!settled) {
    stage_.history.note_failed_write();
    stage_.history.count("tries without an outcome");
  }
  return settled;
}

void LoadWriter::start_over(const KeyState& state) {
  open_.reset();
  last_.reset();
  receipt_revision_ = find_key(state, receipt_).value_or(Entry{}).mod_revision;
}

LoadWrite LoadWriter::draw() {
  using enum LoadWrite::Kind;
  constexpr std::array kinds{put, put, put, swap, swap, swap, move, erase};
  const int keys = stage_.options.keys;
  const int first = dice_.below(keys);
  const int second = (first + 1 + dice_.below(keys - 1)) % keys;
  return {.kind = kinds[dice_.below(kinds.size())],
          .receipt = receipt_,
          .key = data_key(first),
          .other = data_key(second),
          .expected = last_seen_[data_key(first)]};
}

Txn LoadWriter::txn_of(const LoadWrite& write) const {
  const KeySpace& keys = stage_.keys;
  const KeyRange key = keys.one(write.key);
  const Put put_key = keys.put(write.key, write.id);
  const Range read_key{.keys = key};
  Txn body;
  switch (write.kind) {
    case LoadWrite::Kind::put:
      body = {.success = {read_key, put_key}};
      break;
    case LoadWrite::Kind::erase:
      body = {.success = {read_key, Erase{key}}};
      break;
    case LoadWrite::Kind::swap:
      body = {{{.keys = key, .number = write.expected.value}},
              {read_key, put_key, keys.put(write.other, write.id)},
              {read_key}};
      break;
    case LoadWrite::Kind::move:
      body = {{{key, Compare::Target::version, Compare::Relation::equal, 0}},
              {read_key, put_key},
              {read_key, Erase{key}, keys.put(write.other, write.id)}};
      break;
  }
  const KeyRange receipt = keys.one(receipt_);
  return {{{.keys = receipt, .number = receipt_revision_.value}},
          {keys.put(receipt_, write.id), std::move(body)},
          {Range{.keys = receipt}}};
}

Result<> LoadWriter::settle(const Outcome& outcome) {
  if (outcome.succeeded) {
    KEELSON_LET(body, op_of<Outcome>(outcome, 1));
    KEELSON_LET(read, op_of<RangeOutcome>(*body, 0));
    const std::optional<Entry> before = find_key(stage_.keys.to_model(*read), open_->key);
    // A move asks whether its key is absent.
    const bool held = body->succeeded != (open_->kind == LoadWrite::Kind::move);
    accept(outcome.revision, LoadWrite::Answer{held, before});
    return {};
  }

  KEELSON_LET(read, op_of<RangeOutcome>(outcome, 0));
  const KeyState found = stage_.keys.to_model(*read);
  const std::optional<Entry> receipt = find_key(found, receipt_);
  if (receipt && author_of(receipt) == open_->id) {
    stage_.history.count("writes whose answer was lost");
    accept(receipt->mod_revision, std::nullopt);
    return {};
  }
  const std::string kept =
      last_ ? fmt::format("{}, and also put {}", describe(*last_), receipt_)
            : fmt::format("a read showed {} at revision {}", receipt_, receipt_revision_);
  stage_.ledger.lose(
      *open_, {"an acknowledged write was lost",
               {kept, fmt::format("at {}, the store has {}", format_moment(stage_.history.now()),
                                  describe(receipt_, receipt))}});
  start_over(found);
  return {};
}

void LoadWriter::accept(Revision revision, std::optional<LoadWrite::Answer> answer) {
  LoadWrite write = *std::exchange(open_, std::nullopt);
  write.revision = revision;
  write.ended = stage_.history.now();
  write.answer = std::move(answer);
  if (write.answer) {
    KeyState after;
    set_key(after, write.key, write.answer->before);
    apply_write(write, after);
    last_seen_[write.key] = find_key(after, write.key).value_or(Entry{}).mod_revision;
  }
  receipt_revision_ = revision;
  stage_.history.note_write(write.ended - write.begun, revision);
  stage_.history.count("writes");
  stage_.ledger.commit(write);
  last_ = std::move(write);
}

LoadReader::LoadReader(LoadStage& stage, int number)
    : stage_(stage), name_(fmt::format("reader {}", number)), dice_(stage.options.seed, name_) {}

Result<> LoadReader::step() {
  const int choice = dice_.below(4);
  if (choice == 0 && listed_at_) {
    KEELSON_TRY(read_the_past());
  } else if (choice <= 1) {
    KEELSON_LET(listed, stage_.list(name_));
    listed_at_ = listed.revision;
  } else {
    KEELSON_TRY(read_two_keys());
  }
  stage_.history.count("reads");
  return {};
}

Result<> LoadReader::read_two_keys() {
  const std::array keys{data_key(dice_.below(stage_.options.keys)),
                        receipt_key(1 + dice_.below(stage_.options.writers))};
  const Witness before = stage_.ledger.latest();
  KEELSON_LET(outcome, stage_.kv.commit({.success = {Range{.keys = stage_.keys.one(keys[0])},
                                                     Range{.keys = stage_.keys.one(keys[1])}}}));
  for (size_t index = 0; index < keys.size(); ++index) {
    KEELSON_LET(read, op_of<RangeOutcome>(outcome, index));
    stage_.ledger.read(before, outcome.revision,
                       {name_, stage_.history.now(), KeyRange{keys[index], ""}, outcome.revision,
                        stage_.keys.to_model(*read)});
  }
  return {};
}

Result<> LoadReader::read_the_past() {
  const Revision past = std::exchange(listed_at_, {});
  const Witness before = stage_.ledger.latest();
  KEELSON_LET(outcome, stage_.kv.range({.keys = stage_.keys.all(), .revision = past}));
  stage_.ledger.read(
      before, outcome.revision,
      {name_, stage_.history.now(), KeyRange::all(), past, stage_.keys.to_model(outcome)});
  return {};
}

}  // namespace keelson::drill
