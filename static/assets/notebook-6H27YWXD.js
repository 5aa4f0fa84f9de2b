/*! Licences: ../licenses.txt */
import{a,b}from"./chunk-WBVR5JLO.js";import"./chunk-IOLCX5FP.js";import"./chunk-MXPKB56O.js";import"./chunk-UNH6R3M3.js";import"./chunk-BLV34H7E.js";import"./chunk-ETVYWTG6.js";import"./chunk-WLOBUVIJ.js";export{a as Notebook,b as notebooks};
