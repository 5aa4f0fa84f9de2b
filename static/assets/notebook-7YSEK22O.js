/*! Licences: ../licenses.txt */
import{a,b}from"./chunk-P6NBOT4N.js";import"./chunk-SV4IJVGH.js";import"./chunk-3WEHF4XC.js";import"./chunk-2OK7DMK4.js";import"./chunk-ANIDDRRZ.js";import"./chunk-WLOBUVIJ.js";export{a as Notebook,b as notebooks};
