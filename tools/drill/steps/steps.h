// tools/drill/steps/steps.h: the actors, steps and facts that every drill can use. docs/drills.md
// describes each.
#pragma once
#include "tools/drill/engine/registry.h"

namespace keelson::drill {

void add_actor_kinds(Registry& registry);
void add_flow_steps(Registry& registry);
void add_object_steps(Registry& registry);
void add_fault_steps(Registry& registry);
void add_past_steps(Registry& registry);
void add_moment_step(Registry& registry);
void add_facts(Registry& registry);

// The helper in which `everyMoment` plays the story that `file` describes.
inline constexpr std::string_view moments_helper = "every-moment";
[[nodiscard]] Result<int> play_every_moment(const Registry& registry, const Path& file);

// A JSON string, with U+FFFD for each byte that is not UTF-8.
[[nodiscard]] Json text_value(std::string_view bytes);
// The text of the files below `directory`, by their paths from it.
[[nodiscard]] Result<Json> texts_below(const Path& directory);

}  // namespace keelson::drill
