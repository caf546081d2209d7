// tools/drill/lab/attendants.h: the two helpers that clean up after a lab.
//
// Each has a socket to the lab's owner as its standard input, and acts when that closes.
#pragma once
#include "tools/drill/lab/child.h"

namespace keelson::drill {

inline constexpr std::string_view keeper_name = "keeper";
inline constexpr std::string_view janitor_name = "janitor";

// A keeper holds the janitor's socket open here, so the directory outlasts all who write to it.
inline constexpr int janitor_descriptor = 3;

// Runs `words`, and adopts its orphans. Sends the program's shim::Identity, and later its exit code
// as an int. Ends when nothing lives below it; when the socket closes, it sees to that.
[[nodiscard]] int run_keeper(const Words& words);

// Makes a directory in `parent` and sends its path, or a message that does not start with a slash.
// Removes it when the socket closes, unless anything was received. `release` is first given each
// lab that has ended, to remove what belongs to it elsewhere.
[[nodiscard]] int run_janitor(const Path& parent, void (*release)(const Path& lab));

}  // namespace keelson::drill
