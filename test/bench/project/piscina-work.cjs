module.exports = (value) => (value instanceof Float64Array ? value.length : value);
