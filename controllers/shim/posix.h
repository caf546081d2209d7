// controllers/shim/posix.h: the few system helpers that the shim and its server share.
//
// The shim may link nothing but libc, so it cannot use the store's file helpers. Functions that
// fail leave the reason in errno.
#pragma once

#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/descriptor.h"

namespace keelson::shim {

using Fd = Descriptor;

// Opens with O_CLOEXEC. A file that this creates is private to its owner.
[[nodiscard]] Fd open_fd(const std::string& path, int flags);
[[nodiscard]] std::optional<std::string> read_to_end(int fd);
[[nodiscard]] std::optional<std::string> read_path(const std::string& path);
bool write_fully(int fd, std::string_view bytes);

// The entries of a directory whose names are a number and `suffix`, in ascending order.
[[nodiscard]] std::vector<std::int64_t> numbered_entries(const std::string& directory,
                                                         std::string_view suffix = {});

// Where exec would find `name`, given a PATH and a working directory. Checks that the caller may
// execute it.
[[nodiscard]] std::optional<std::string> find_program(const std::string& name,
                                                      std::string_view search_path,
                                                      const std::string& working_directory);

// The address of the socket `name` in an open directory, however long that directory's path is.
[[nodiscard]] sockaddr_un socket_address(int directory_fd, const char* name);

[[nodiscard]] std::string errno_text();
[[nodiscard]] std::optional<std::int64_t> parse_integer(std::string_view text);
// Removes and returns the text before the first `separator`, or all of it if there is none.
std::string_view take_word(std::string_view& text, char separator = ' ');

}  // namespace keelson::shim
