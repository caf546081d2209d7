#include "controllers/scheduler/desk.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "controllers/node/identity.h"
#include "controllers/scheduler/opening.h"

namespace keelson::scheduler {
namespace {

struct Imagined {
  std::shared_ptr<Board> board;
  bool is_complete = false;
};

tl::unexpected<Error> not_leading() {
  return fail(Code::unavailable, "this server is not ready to speak for the nodes");
}

bool is_sound(const node::Hold& hold) {
  constexpr size_t max_name_bytes = 253;
  return std::max(hold.ns.size(), hold.name.size()) <= max_name_bytes;
}

Result<> check_message(const node::Message& message) {
  constexpr size_t max_id_bytes = 64;
  if (!node::is_node_name(message.node) || message.machine.empty() ||
      std::max(message.machine.size(), message.boot.size()) > max_id_bytes) {
    return fail(Code::invalid_argument,
                "a message needs a node's name, and a machine and boot of up to 64 bytes");
  }
  if (int{!!message.report} + int{!!message.claim} + int{!!message.release} != 1) {
    return fail(Code::invalid_argument, "a message needs exactly one of report, claim and release");
  }
  if (!message.report) return {};
  const std::vector<node::Hold>& holds = message.report->holds;
  if (holds.size() > node::max_holds || !std::ranges::all_of(holds, is_sound)) {
    return fail(Code::too_large, "a node can report at most {} names, of up to 253 bytes each",
                node::max_holds);
  }
  return node::check_facts(message.report->facts);
}

class DeskScheduler final : public Scheduler {
 public:
  explicit DeskScheduler(SchedulerOptions options)
      : desk_(std::make_shared<Desk>(std::move(options))) {}

  controllers::Controllers controllers() override {
    return {make_placer(desk_), make_node_controller(desk_), make_volume_releaser(desk_)};
  }
  void start(resource::Client& client) override { desk_->set_client(&client); }
  void stop() override { desk_->set_client(nullptr); }
  Result<node::Answer> answer(const node::Message& message) override {
    return desk_->answer(message);
  }
  void set_rewinding(bool rewinding) override { desk_->set_rewinding(rewinding); }

 private:
  const std::shared_ptr<Desk> desk_;
};

}  // namespace

Result<std::shared_ptr<Scheduler>> Scheduler::create(SchedulerOptions options) {
  KEELSON_TRY(options.timing.check());
  if (options.leadership == nullptr)
    return fail(Code::invalid_argument, "a scheduler needs a leadership");
  return std::make_shared<DeskScheduler>(std::move(options));
}

Desk::Desk(SchedulerOptions options) : options_(std::move(options)) {
  if (options_.own) roster_.emplace(options_.data_dir);
}

void Desk::set_client(resource::Client* client) {
  std::unique_lock client_lock(client_mutex_);
  client_ = client;
  client_lock.unlock();
  const std::lock_guard lock(mutex_);
  board_.reset();
}

void Desk::ask_own_report() {
  const std::shared_lock client_lock(client_mutex_);
  if (client_ != nullptr && options_.ask_own_report) options_.ask_own_report();
}

Result<> Desk::open(controllers::Context& context) {
  const std::optional<leader::Term> term = options_.leadership->term();
  if (!term) return not_leading();
  const auto is_open = [&] { return board_ && term_ == *term; };
  std::unique_lock lock(mutex_);
  if (is_open() && !is_stale_) return {};
  lock.unlock();
  const std::lock_guard one_at_a_time(opening_);
  lock.lock();
  if (is_rewinding_) return fail(Code::unavailable, "the store is being rewound");
  if (is_open()) {
    if (!is_stale_) return {};
    board_->clear_processes();
    KEELSON_TRY(each_process(context, [&](const auto& process) { board_->put(process); }));
    is_stale_ = false;
    return {};
  }
  lock.unlock();

  std::shared_lock client_lock(client_mutex_);
  if (client_ == nullptr) return not_leading();
  KEELSON_LET(opening,
              open_term(options_, *term, *client_, roster_ ? &*roster_ : nullptr, context));
  client_lock.unlock();
  lock.lock();
  board_ = std::move(opening.board);
  anchor_ = opening.anchor;
  term_ = *term;
  is_stale_ = false;
  lock.unlock();
  ask_own_report();
  return {};
}

Result<> Desk::consult(controllers::Context& context, absl::FunctionRef<void(const View&)> use) {
  if (std::any* scratch = context.scratch()) {
    if (!scratch->has_value()) {
      KEELSON_LET(board, open_preview(options_, context));
      *scratch = Imagined{std::move(board)};
    }
    use({*std::any_cast<const Imagined&>(*scratch).board, 0, Instant()});
    return {};
  }
  KEELSON_TRY(open(context));
  std::unique_lock lock(mutex_);
  use({*board_, anchor_, options_.clock->elapsed()});
  finish(lock);
  return {};
}

Result<bool> Desk::complete_preview(controllers::Context& context) {
  auto& imagined = std::any_cast<Imagined&>(*context.scratch());
  if (imagined.is_complete) return false;
  // The room of what is being deleted will be free.
  KEELSON_TRY(each_process(context, [&](const process::ProcessObject& process) {
    if (!process.deleting()) imagined.board->put(process);
  }));
  imagined.is_complete = true;
  return true;
}

void Desk::amend(absl::FunctionRef<void(Board&)> change) {
  std::unique_lock lock(mutex_);
  if (!board_) return;
  change(*board_);
  finish(lock);
}

void Desk::finish(std::unique_lock<std::mutex>& lock) {
  const Wakes wakes = board_->take_wakes(options_.clock->elapsed());
  const Revision term = term_.number;
  lock.unlock();
  for (const Key& key : wakes.processes) process_waker.wake(key);
  for (const std::string& name : wakes.nodes) node_waker.wake({{}, name});
  if (wakes.own_report) ask_own_report();
  for (const std::string& name : wakes.strangers) {
    if (roster_ && name != options_.own->name) roster_->add(name);
    const std::shared_lock client_lock(client_mutex_);
    // If it fails, the node's next heartbeat asks again.
    if (client_ != nullptr) client_->commit_async(creation_of_node(name, term), [](const auto&) {});
  }
}

Result<node::Answer> Desk::answer(const node::Message& message) {
  KEELSON_TRY(check_message(message));
  std::unique_lock lock(mutex_);
  if (!board_ || options_.leadership->term() != term_) return not_leading();
  node::Answer answer = board_->answer(message, !is_stale_, options_.clock->elapsed());
  // The next leader counts silence from the start of its term, so nothing is promised after this
  // one.
  if (options_.leadership->term() != term_) return not_leading();
  finish(lock);
  return answer;
}

void Desk::set_rewinding(bool rewinding) {
  const std::lock_guard one_at_a_time(opening_);
  std::unique_lock lock(mutex_);
  is_rewinding_ = rewinding;
  is_stale_ = true;
  lock.unlock();
  if (!rewinding) return;
  // This leader's memory stays right. The next one must not trust the store, if it comes too soon.
  std::shared_lock client_lock(client_mutex_);
  if (client_ == nullptr) return;
  const Result<int64_t> touched = Anchor{*client_, {}}.touch();
  client_lock.unlock();
  if (!touched)
    return spdlog::error("cannot note the rewind for the nodes: {}", touched.error().message);
  lock.lock();
  anchor_ = *touched;
}

bool Desk::is_enrolled(const std::string& name) const { return roster_ && roster_->is_saved(name); }

void Desk::forget_node(const controllers::Metadata& last) {
  if (roster_) roster_->remove(last.name);
  amend([&](Board& board) { board.erase_node(last.name, last.uid); });
}

Result<> Desk::ensure_anchor() {
  const std::lock_guard one_at_a_time(opening_);
  std::unique_lock lock(mutex_);
  if (anchor_ != 0) return {};
  const Revision term = term_.number;
  lock.unlock();
  std::shared_lock client_lock(client_mutex_);
  if (client_ == nullptr) return not_leading();
  const Anchor anchor{*client_, term};
  KEELSON_LET(revision, anchor.ensure());
  client_lock.unlock();
  lock.lock();
  anchor_ = revision;
  return {};
}

Result<> Desk::enrol(const Enrolment& enrolment) {
  if (enrolment.is_member) KEELSON_TRY(ensure_anchor());
  if (!roster_) return {};
  enrolment.is_member ? roster_->add(enrolment.name) : roster_->remove(enrolment.name);
  std::unique_lock lock(mutex_);
  if (options_.clock->elapsed() >= board_->ledger().quiet_until()) roster_->set_unsure(false);
  lock.unlock();
  return roster_->save();
}

}  // namespace keelson::scheduler
