// controllers/scheduler/opening.h: what a new leader may presume about each node.
//
// It can take the store's word for what runs on a node, unless the store has gone back in time. To
// tell, each Node's status holds the revision of one object that never changes, the anchor. A
// restore gives the anchor a new revision, and so withdraws the trust in every Node at one stroke.
// A rewind and a copied directory do the same by touching it.
#pragma once
#include <memory>

#include "controllers/runtime/context.h"
#include "controllers/scheduler/board.h"
#include "controllers/scheduler/roster.h"

namespace keelson::scheduler {

// Reads and writes the anchor, the Lease default/keelson-nodes. Each gives its revision.
struct Anchor {
  resource::Client& client;
  Revision term;

  [[nodiscard]] Result<int64_t> find() const;  // Zero if there is none, as on a lone machine.
  [[nodiscard]] Result<int64_t> ensure() const;
  [[nodiscard]] Result<int64_t> touch() const;  // Does not make one.
};

[[nodiscard]] resource::Commit creation_of_node(const std::string& name, Revision term);

struct Opening {
  std::unique_ptr<Board> board;
  int64_t anchor = 0;
};

// Also stores a Node for each that the store has forgotten. `roster` is null for a shared store.
[[nodiscard]] Result<Opening> open_term(const SchedulerOptions& options, const leader::Term& term,
                                        resource::Client& client, Roster* roster,
                                        controllers::Context& context);
// Changes nothing, and believes the Nodes' conditions. The board has no Processes yet.
[[nodiscard]] Result<std::unique_ptr<Board>> open_preview(const SchedulerOptions& options,
                                                          controllers::Context& context);

// Calls `visit` with each Process, decoding one at a time.
[[nodiscard]] Result<> each_process(controllers::Context& context,
                                    absl::FunctionRef<void(const process::ProcessObject&)> visit);

}  // namespace keelson::scheduler
