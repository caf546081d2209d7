// controllers/scheduler/desk.h: the board of the present term, shared by the controllers and the
// nodes' messages, with the lock and the I/O around it.
#pragma once
#include <absl/functional/function_ref.h>

#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "controllers/runtime/controller.h"
#include "controllers/scheduler/board.h"
#include "controllers/scheduler/roster.h"

namespace keelson::scheduler {

// What must be durable before a Node's status may be stored.
struct Enrolment {
  std::string name;
  bool is_member = false;
};

// Callable from any thread.
class Desk {
 public:
  struct View {
    Board& board;
    int64_t anchor;
    Instant now;
  };

  explicit Desk(SchedulerOptions options);

  [[nodiscard]] const SchedulerOptions& options() const { return options_; }
  // The controllers set these as they are set up.
  controllers::Waker process_waker;
  controllers::Waker node_waker;
  void set_client(resource::Client* client);

  // Calls `use` under the lock, opening the term first if need be. A preview gets a board of its
  // own, with only the Processes that it has decided on.
  [[nodiscard]] Result<> consult(controllers::Context& context,
                                 absl::FunctionRef<void(const View&)> use);
  // After `consult` in a preview: puts every Process on its board. False if that was done before.
  [[nodiscard]] static Result<bool> complete_preview(controllers::Context& context);
  // As `consult` if there is a board, and otherwise nothing.
  void amend(absl::FunctionRef<void(Board&)> change);

  [[nodiscard]] Result<node::Answer> answer(const node::Message& message);
  void set_rewinding(bool rewinding);

  [[nodiscard]] bool is_enrolled(const std::string& name) const;
  [[nodiscard]] bool is_roster_unsure() const { return roster_ && roster_->is_unsure(); }
  void forget_node(const controllers::Metadata& last);
  [[nodiscard]] Result<> enrol(const Enrolment& enrolment);

 private:
  [[nodiscard]] Result<> open(controllers::Context& context);
  [[nodiscard]] Result<> ensure_anchor();
  void ask_own_report();
  // Unlocks, and then does what the board has asked for.
  void finish(std::unique_lock<std::mutex>& lock);

  const SchedulerOptions options_;
  std::optional<Roster> roster_;
  std::shared_mutex client_mutex_;
  resource::Client* client_ = nullptr;
  std::mutex opening_;  // Also held while the anchor is written.

  std::mutex mutex_;
  std::unique_ptr<Board> board_;
  leader::Term term_;
  int64_t anchor_ = 0;
  bool is_rewinding_ = false;
  bool is_stale_ = false;  // A rewind has changed the Processes under the board.
};

[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_placer(std::shared_ptr<Desk> desk);
[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_node_controller(
    std::shared_ptr<Desk> desk);
[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_volume_releaser(
    std::shared_ptr<Desk> desk);

}  // namespace keelson::scheduler
