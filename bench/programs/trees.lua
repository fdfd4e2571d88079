-- Builds and counts binary trees.
local function build(depth)
    if depth == 0 then
        return {}
    end
    return {build(depth - 1), build(depth - 1)}
end

local function count(tree)
    return tree[1] and 1 + count(tree[1]) + count(tree[2]) or 1
end

local kept = build(14)
local nodes = 0
for _ = 1, 250 do
    nodes = nodes + count(build(12))
end
print(nodes + count(kept))
