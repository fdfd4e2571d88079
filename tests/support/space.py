"""What a profile says of mappings and threads."""

UNIT = 64 << 10


def mapped(profile):
    """The bytes of each function that holds any, from a profile that admits to no loss."""
    assert profile.facts["lost_mappings"] == "0"
    return {name: size for name, size in profile.flat("mapped_space").items() if size}
