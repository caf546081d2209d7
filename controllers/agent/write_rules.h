// controllers/agent/write_rules.h: what a node may write. Pure.
//
// Nothing that it may write decides what it may read: that follows from specs and bindings, and it
// can change neither, except to give a Process up.
#pragma once
#include <string_view>

#include "controllers/agent/assignments.h"

namespace keelson::agent {

// A write to a Process or Volume that is bound to the node, and is now `current`.
[[nodiscard]] Reply<> check_own_write(Table table, const resource::Write& write,
                                      const Json& current);
// The creation of a Volume, for data that the store has forgotten.
[[nodiscard]] Reply<> check_volume_report(const resource::Write& write, std::string_view node);
// Returns the object that the Event is about.
[[nodiscard]] Reply<resource::Ref> check_event(const resource::Write& write);

}  // namespace keelson::agent
